"""Speed, recall and memory of a store as it grows to 100,000 frames. It needs 9 GB of disk.

    python benchmarks/store.py DATA --store DIR [--cache DIR] [--frames 10000 100000]

A frame's views mix those of two panoramas, with noise. Frames come in walks, whose views drift
from one mixture to another, as a robot's do. To spare the disk they have no picture and few cells,
which the index never reads. Last come the real panoramas, whole, to be found among the rest.
"""

import argparse
import math
import multiprocessing
import re
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
from search import NEVER_SEEN, Material
from tqdm import tqdm

from quic_ros.memory import Embedding, Keyframe, Pose, SearchOptions, Store, Writer
from quic_ros.memory.catalogue import Catalogue
from quic_ros.memory.embedding import MAX_VIEWS, Cells
from quic_ros.memory.index import Index
from quic_ros.memory.pose import SECOND
from quic_ros.memory.sql import BLOCK, FILE, Database
from quic_ros.runtime.graph import Array

WALK = 20  # frames
NOISE = 0.2  # the length of each view's own noise


def frames(material: Material) -> Iterator[Keyframe]:
    random, first = np.random.default_rng(0), material.outlooks[0]
    real = np.stack([outlook.vectors for outlook in material.outlooks])
    cells = Cells.of(first.cells[:1, :], first.directions[:1])
    noise = random.standard_normal((2**16, real.shape[2]), np.float32)
    noise *= NOISE / np.linalg.norm(noise, axis=1, keepdims=True)
    for start in range(0, 2**31, WALK):
        one, other = (random.permutation(views) for views in random.choice(real, 2))
        shares = np.linspace(*random.uniform(0, 1, 2), WALK, dtype=np.float32)[:, None, None]
        walk = shares * one + (1 - shares) * other + random.choice(noise, (WALK, len(one)))
        walk /= np.linalg.norm(walk, axis=2, keepdims=True)
        for stamp, views in enumerate(walk.astype(np.float16), start):
            pose = Pose((*random.uniform(-20, 20, 2), 0))
            embedding, camera = Embedding(views, cells), ("front", "back")[start // WALK % 2]
            yield Keyframe(
                stamp * SECOND, camera, b"", embedding, material.matcher.identity, (), pose
            )


def filters(count: int) -> dict[str, SearchOptions]:
    return {
        "no filter": SearchOptions(),
        "one camera (50%)": SearchOptions(camera="back"),
        "last tenth of the time": SearchOptions(since=count * SECOND * 9 // 10),
        "within 2 m (0.8%)": SearchOptions(near=(0, 0)),
        "all three": SearchOptions(camera="back", since=count * SECOND // 10, near=(0, 0)),
    }


def private_megabytes() -> float:
    return int(re.findall(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def timed(work: Callable[..., object], *arguments: object) -> tuple[float, object]:
    start = time.perf_counter()
    result = work(*arguments)
    return 1000 * (time.perf_counter() - start), result


def measure(folder: Path, queries: Array) -> None:
    """Runs in a fresh process, so that its memory is a reader's alone."""
    with closing(Database(folder)) as database:
        catalogue, index = Catalogue(database), Index(database)

        def answer(query: Array, options: SearchOptions) -> Array:
            with database.transaction():
                revised = catalogue.refresh()
                index.refresh(catalogue.rows["id"], revised=revised)
                return index.nearest(query, catalogue.select(options)["id"], 64)[:10]

        opening, _ = timed(answer, queries[0], SearchOptions())
        chosen = filters(count := len(catalogue.rows))
        runs = {
            name: [timed(answer, q, options) for q in queries] for name, options in chosen.items()
        }
        print(f"    first answer {opening:.0f} ms, private memory {private_megabytes():.0f} MB")
        exact = np.full((count + 1, len(queries)), -1, np.float32)
        for first in range(0, count + 1, BLOCK):
            views, vectors = database.views(first, first + BLOCK - 1)
            held, starts = np.unique(views // MAX_VIEWS, return_index=True)
            exact[held] = np.maximum.reduceat(vectors @ queries.T, starts)
        for name, run in runs.items():
            among = catalogue.select(chosen[name])["id"]
            truth = among[np.argsort(-exact[among], axis=0)[:10].T]
            recall = np.mean(
                [np.isin(top, found) for top, (_, found) in zip(truth, run, strict=True)]
            )
            median, slow = np.percentile([took for took, _ in run], [50, 95])
            print(f"    {name:24} median {median:5.1f} ms, 95% {slow:5.1f} ms, recall {recall:.1%}")


def search(material: Material, folder: Path) -> None:
    """The whole search, beside the text model, whose answers are cached by the first pass."""
    texts, truth, _ = zip(*material.cases("search")[::2], strict=True)
    with (
        Writer(folder, material.matcher.identity) as writer,
        Store(folder, material.matcher) as store,
    ):
        for index, outlook in enumerate(material.outlooks):
            writer.add(
                Keyframe(index, "real", b"", Embedding.of(outlook), material.matcher.identity)
            )
        best = [store.search(text)[0] for text in texts]
        right = [
            m for m, own in zip(best, truth, strict=True) if (m.camera, m.stamp) == ("real", own)
        ]
        unseen = np.mean([store.search(text)[0].confident for text in NEVER_SEEN])
        print(
            f"Real panorama first {len(right) / len(best):.0%}, and then confident "
            f"{np.mean([m.confident for m in right]):.0%}; never seen but confident {unseen:.0%}"
        )
        for order in ("relevance", "latest"):
            took = [timed(store.search, text, SearchOptions(order=order))[0] for text in texts]
            print(f"Whole search by {order}: 95% {np.percentile(took, 95):.0f} ms")
        print(
            f"Forgetting 100 frames: {timed(writer.forget, 200 * SECOND, 299 * SECOND)[0]:.0f} ms"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store", type=Path, required=True, help="Made, and deleted afterwards.")
    parser.add_argument("--frames", type=int, nargs="+", default=[10_000, 100_000])
    material = Material(parser)
    folder, made, count = material.args.store, frames(material), 0
    texts = [[text for text, *_ in material.cases(kind)] for kind in ("search", "objects")]
    queries = np.vstack([*map(material.vectors, ("search", "objects"), texts)])[::2]
    folder.mkdir(parents=True)
    try:
        for size in material.args.frames:
            with Writer(folder, material.matcher.identity) as writer:
                adding = [timed(writer.add, next(made))[0] for _ in tqdm(range(count, size))]
            count, gigabytes = size, (folder / FILE).stat().st_size / 1e9
            print(
                f"{size} frames, {gigabytes:.2f} GB, {len(queries)} queries; adding one takes "
                f"{np.mean(adding):.2f} ms on average, {math.ceil(max(adding))} ms at most",
                flush=True,
            )
            reader = multiprocessing.get_context("spawn").Process(
                target=measure, args=(folder, queries)
            )
            reader.start()
            reader.join()
            if reader.exitcode:
                raise SystemExit(f"The reader ended with status {reader.exitcode}.")
        search(material, folder)
    finally:
        shutil.rmtree(folder)


if __name__ == "__main__":
    main()
