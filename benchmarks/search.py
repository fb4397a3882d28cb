"""How well search finds labelled phrases among the panoramas, and knows what it has not seen.

python benchmarks/search.py DATA [--cache DIR]
"""

import argparse
import json
import math
import pickle
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np
from tqdm import tqdm

from quic_ros.captioning import Captioner, Options
from quic_ros.context.outlook import Outlook, anchor
from quic_ros.context.visual import VisualContext
from quic_ros.frames import Frame
from quic_ros.memory import Embedding, Keyframe, Matcher, SearchOptions, Store, Writer, wanted
from quic_ros.runtime.graph import Array
from quic_ros.sphere import View
from quic_ros.sphere.bearings import Rotation

T = TypeVar("T")
# Model-written, and not checked against every picture: any that is there counts against search.
NEVER_SEEN = Path(__file__).with_name("never_seen.txt").read_text().splitlines()
SIZES = (10, 20, 50, 104)  # scenes in a store
DRAWS, FOLDS = 8, 5
FALSE = 0.1  # the share of things never seen that may pass as confident


class Material:
    """What the models make of the data, computed once and kept in the cache."""

    def __init__(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("data", type=Path)
        parser.add_argument("--cache", type=Path, default=Path("build/search"))
        self.args = parser.parse_args()
        folder = self.args.data / "panoramas"
        self.paths = sorted(folder.glob("*.jpg"))
        rows = map(json.loads, (folder / "labels.jsonl").read_text().splitlines())
        self.labels = {self.paths.index(folder / row["image"]): row for row in rows}
        self.matcher = Matcher.load(Options().matcher)
        self.outlooks = self.cached("outlooks", lambda: self.each(self._look))

    def cached(self, name: str, make: Callable[[], T]) -> T:
        path = self.args.cache / f"{name}.pickle"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(pickle.dumps(make()))
        return pickle.loads(path.read_bytes())

    def each(self, make: Callable[[Frame], T]) -> list[T]:
        return [make(Frame.open(path)) for path in tqdm(self.paths)]

    def cases(self, kind: str) -> list[tuple[str, int, list[list[float]]]]:
        """Each labelled text with its panorama, and its ranges of yaw."""
        return [
            (entry, index, [])
            if isinstance(entry, str)
            else (entry.get("phrase") or entry["query"], index, entry["yaw_deg"])
            for index, row in self.labels.items()
            for entry in row[kind]
        ]

    def vectors(self, name: str, texts: Sequence[str]) -> Array:
        model = self.matcher.model
        return self.cached(
            name, lambda: np.vstack([wanted.Wanted.of(t, model).vectors for t in texts])
        )

    def captions(self) -> list[str]:
        def write() -> list[str]:
            captioner = Captioner.load()
            return self.each(lambda frame: captioner.look(frame).describe().text)

        return self.cached("captions", write)

    def _look(self, frame: Frame) -> Outlook:
        return Outlook(frame, self.matcher.model, anchor(frame))


def report(name: str, ranks: Sequence[int]) -> None:
    first, five = (np.mean(np.less(ranks, most)) for most in (1, 5))
    print(f"{name:44} first {first:6.1%}  top five {five:6.1%}")


def ranks(scores: Array, truth: Array) -> Array:
    """A tie counts as half a loss."""
    own = scores[np.arange(len(truth)), truth][:, None]
    return (scores > own).sum(1) + ((scores == own).sum(1) - 1) / 2


def retrieval(material: Material, embeddings: Sequence[Embedding]) -> None:
    model, (texts, truth, yaws) = (
        material.matcher.model,
        zip(*material.cases("search"), strict=True),
    )
    truth, queries = np.array(truth), material.vectors("search", texts)
    print(f"{len(texts)} phrases among {len(embeddings)} panoramas")
    whole = material.cached(
        "whole",
        lambda: model.embed_pictures(
            np.stack(material.each(lambda f: f.overview(model.image_size)))
        )[0],
    )
    report("Whole-frame embedding", ranks(queries @ whole.T, truth))
    captions = material.captions()
    meaning = queries @ material.cached("meanings", lambda: model.embed_phrases(captions)).T
    report("Caption only, by embedding", ranks(meaning, truth))
    said = [{word.rstrip("s") for word in wanted.content_words(text)} for text in captions]
    shared = np.zeros_like(meaning)
    for row, text in enumerate(texts):
        for word in wanted.content_words(text):
            holders = np.array([word.rstrip("s") in words for words in said])
            shared[row] += holders * math.log(len(said) / (1 + holders.sum()))
    report("Caption only, by words and embedding", ranks(shared + 20 * meaning, truth))
    report("Best view", ranks(cosines(queries, embeddings)[..., 1], truth))

    context = VisualContext.load(["matcher"], model)
    labels = [
        context.extract(Frame.open(p), o)
        for p, o in zip(material.paths, material.outlooks, strict=True)
    ]
    for name, labelled, captioned in (
        ("Search: views and cells", False, False),
        ("Search: and labels (the default)", True, False),
        ("Search: and captions", True, True),
    ):
        identity = material.matcher.identity
        with tempfile.TemporaryDirectory() as folder, Writer(folder, identity) as writer:
            for index, embedding in enumerate(embeddings):
                keyframe = Keyframe(index, "", b"", embedding, identity, labels[index] * labelled)
                writer.caption(writer.add(keyframe), captions[index] * captioned)
            with Store(folder, material.matcher) as store:
                found = [store.search(text, SearchOptions(k=5)) for text in texts]
                seen = [store.search(text)[0].confident for text, *_ in material.cases("objects")]
                unseen = [store.search(text)[0].confident for text in NEVER_SEEN]
        places = [
            [*(m.stamp for m in ms), own].index(own) for ms, own in zip(found, truth, strict=True)
        ]
        report(name, places)
        right = [
            (ms[0], spans) for ms, spans, at in zip(found, yaws, places, strict=True) if not at
        ]
        aimed = [
            any((math.degrees(m.bearing.yaw) - a + 15) % 360 <= b - a + 30 for a, b in spans)
            for m, spans in right
        ]
        print(
            f"    of those first: confident {np.mean([m.confident for m, _ in right]):.0%}, "
            f"bearing within 15° {np.mean(aimed):.0%}. Confident of objects: "
            f"{np.mean(seen):.0%} if present, {np.mean(unseen):.0%} if never seen"
        )


def cosines(queries: Array, embeddings: Sequence[Embedding]) -> Array:
    """Of each frame's best cell and best view: [queries, frames, 2]."""
    both = ((e.cells.match(queries).max(1), (queries @ e.views.T).max(1)) for e in embeddings)
    return np.array(list(both)).transpose(2, 0, 1)


@dataclass
class Trials:
    """Queries put to stores of each size, with the signs of the frame that would come first."""

    signs: Array  # [queries, sizes, draws, 5]
    fold: Array  # of each query; those about one panorama share theirs
    present: bool

    @classmethod
    def of(
        cls,
        best: Array,
        texts: Sequence[str],
        own: Sequence[int],
        *,
        present: bool,
        alone: bool = False,
    ) -> "Trials":
        """The query's own frame decides if it is `present` or `alone`; otherwise it is left out."""
        random, sizes = np.random.default_rng(0), (1,) if alone else SIZES
        signs = np.empty((len(best), len(sizes), DRAWS, 5))
        for query, step, draw in np.ndindex(signs.shape[:3]):
            row, frame = best[query], own[query]
            if not (present or alone):
                others = random.permutation(np.delete(np.arange(len(row)), frame))[: sizes[step]]
                frame = others[row[others].sum(1).argmax()]
            words = len(wanted.content_words(texts[query]))
            signs[query, step, draw] = wanted.signs(*row[frame], words, sizes[step])
        return cls(signs, np.array(own) % FOLDS, present)


def fit(trials: Sequence[Trials], unseen: Trials, without: int = -1) -> Array:
    """Logistic regression; then the threshold that lets FALSE of the unseen pass at every size."""
    parts = [part.signs[part.fold != without].reshape(-1, 5) for part in trials]
    truth = np.repeat([part.present for part in trials], [*map(len, parts)])
    signs, weights = np.vstack(parts), np.zeros(5)
    balance = np.where(truth, 1 / truth.mean(), 1 / (1 - truth.mean()))
    for _ in range(30):  # Newton's method
        chance = 1 / (1 + np.exp(-signs @ weights))
        curvature = signs.T * (balance * chance * (1 - chance)) @ signs
        weights += np.linalg.lstsq(curvature, signs.T @ (balance * (truth - chance)), rcond=None)[0]
    passing = np.quantile(unseen.signs[unseen.fold != without] @ weights, 1 - FALSE, axis=(0, 2))
    weights[3:] -= np.polyfit(unseen.signs[0, :, 0, 3], passing, 1)
    return weights


def calibrate(name: str, trials: dict[str, Trials], unseen: Trials) -> None:
    parts = [part for part in trials.values() if part.present or part is unseen]
    print(f"{name} = {tuple(fit(parts, unseen).round(2).tolist())}")
    print(f"Confident, cross-validated, in stores of {SIZES} scenes")
    weights = np.array([fit(parts, unseen, without=fold) for fold in range(FOLDS)])
    for title, part in trials.items():
        odds = np.einsum("qsdw,qw->qsd", part.signs, weights[part.fold])
        print(f"    {title:40}", *(f"{share:5.0%}" for share in (odds > 0).mean((0, 2))))


def calibration(material: Material, embeddings: Sequence[Embedding]) -> None:
    def labelled(kind: str, **how: bool) -> Trials:
        texts, own, _ = zip(*material.cases(kind), strict=True)
        return Trials.of(cosines(material.vectors(kind, texts), embeddings), texts, own, **how)

    best = cosines(material.vectors("never", NEVER_SEEN), embeddings)
    unseen = Trials.of(best, NEVER_SEEN, range(len(best)), present=False)
    trials = {
        "Phrases, present": labelled("search", present=True),
        "Objects, present": labelled("objects", present=True),
        "Never seen": unseen,
        "Phrases without their panorama": labelled("search", present=False),
        "Plausible but absent, in one frame": labelled("absent", present=False, alone=True),
    }
    calibrate("PHRASE", trials, unseen)

    random, model = np.random.default_rng(0), material.matcher.model

    def example(frame: Frame) -> Array:
        """A dimmer, tilted photograph in any direction, through a lens of 30° to 90°."""
        tilted = replace(frame.camera, mounting=Rotation(*random.normal(0, 0.1, 2)))
        view = View(random.uniform(0, math.tau), random.normal(0, 0.2), random.uniform(0.5, 1.6))
        pixels = Frame(frame.pixels, tilted).views([view], model.image_size)[0]
        return (0.8 * pixels).astype(np.uint8)

    examples = material.cached(
        "examples", lambda: model.embed_pictures(np.stack(material.each(example)))[0]
    )
    best, own = cosines(examples, embeddings), np.arange(len(examples))
    seen, unseen = (Trials.of(best, [""] * len(own), own, present=p) for p in (True, False))
    calibrate("PICTURE", {"Pictures, present": seen, "Without their panorama": unseen}, unseen)
    report("Search by example picture", ranks(best @ wanted.PICTURE[:2], own))


if __name__ == "__main__":
    shared_material = Material(argparse.ArgumentParser(description=__doc__))
    compressed = [Embedding.of(outlook) for outlook in shared_material.outlooks]
    retrieval(shared_material, compressed)
    calibration(shared_material, compressed)
