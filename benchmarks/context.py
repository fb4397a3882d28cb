"""Score each source of visual context on COCO's boxes and on labelled panoramas, and time it."""

import argparse
import json
import math
import pickle
import re
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np
from tqdm import tqdm

from quic_ros.captioning import Options
from quic_ros.context import Label, VisualContext
from quic_ros.context.labels import Sighting
from quic_ros.context.outlook import Outlook, anchor, phrase
from quic_ros.context.vocabulary import SYNONYMS, canonical
from quic_ros.frames import Frame
from quic_ros.models.loading import load_matcher
from quic_ros.models.siglip import Siglip
from quic_ros.models.source import Source
from quic_ros.runtime import choose
from quic_ros.runtime.graph import Array
from quic_ros.sphere import Sector

T = TypeVar("T")
SOURCES = ["matcher", "microsoft/resnet-50", "facebook/detr-resnet-50"]
NEAR = math.radians(15)


@dataclass
class Picture:
    """A frame whose model outputs are kept on disk."""

    path: Path
    camera: str
    context: VisualContext
    matcher: Siglip
    keep: Path

    def kept(self, kind: str, make: Callable[[], T]) -> T:
        file = self.keep / kind.replace("/", "--") / self.path.stem
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(pickle.dumps(make()))
        return pickle.loads(file.read_bytes())

    @cached_property
    def frame(self) -> Frame:
        return Frame.open(self.path, self.camera)

    @cached_property
    def outlook(self) -> Outlook:
        def look() -> Outlook:
            turn = 0.0 if self.camera == "pinhole" else anchor(self.frame)
            return Outlook(self.frame, self.matcher, turn)

        return self.kept("outlook", look)

    def whole(self) -> Array:
        matcher = self.matcher
        return self.kept(
            "whole",
            lambda: matcher.embed_pictures(self.frame.overview(matcher.image_size)[None])[0][0],
        )

    def sightings(self, source: str) -> list[Sighting]:
        recogniser = self.context.recognisers[source]
        return self.kept(source, lambda: recogniser.sight(self.frame, self.outlook))

    def labels(self, sources: Sequence[str]) -> tuple[Label, ...]:
        return self.context.labels({source: self.sightings(source) for source in sources})


def mean_average_precision(scores: Array, truth: Array) -> float:
    """Over the columns. Pictures that tie are retrieved together, so their order earns nothing."""
    precisions = []
    for score, present in zip(scores.T, truth.T, strict=True):
        retrieved = score >= score[present][:, None]
        precisions.append(np.mean((retrieved & present).sum(1) / retrieved.sum(1)))
    return 100 * float(np.mean(precisions))


def choices(sources: Sequence[str]) -> list[list[str]]:
    """Each source alone, the first with each other one, and all."""
    pairs = [[sources[0], other] for other in sources[1:]]
    return [[source] for source in sources] + pairs + [list(sources)] * (len(sources) > 2)


def coco(folder: Path, context: VisualContext, matcher: Siglip, keep: Path) -> None:
    boxes = json.loads((folder / "instances.json").read_bytes())
    rows = {image["id"]: row for row, image in enumerate(boxes["images"])}
    columns = {category["id"]: column for column, category in enumerate(boxes["categories"])}
    names = [canonical(category["name"]) for category in boxes["categories"]]
    truth = np.zeros((len(rows), len(columns)), bool)
    for box in boxes["annotations"]:
        truth[rows[box["image_id"]], columns[box["category_id"]]] = True
    captions = [[] for _ in rows]
    for caption in json.loads((folder / "captions.json").read_bytes())["annotations"]:
        captions[rows[caption["image_id"]]].append(caption["caption"].lower())
    pictures = [
        Picture(folder / "images" / image["file_name"], "pinhole", context, matcher, keep)
        for image in boxes["images"]
    ]

    def table(found: Sequence[Sequence[Label]]) -> Array:
        best = (
            {x.name: x.confidence for x in sorted(f, key=lambda x: x.confidence)} for f in found
        )
        return np.array([[row.get(name, 0) for name in names] for row in best])

    def mentions(count: int) -> Array:
        words = [re.compile(rf"\b({'|'.join(SYNONYMS[name])})(e?s)?\b") for name in names]
        return np.array(
            [[sum(bool(w.search(c)) for c in own[:count]) for w in words] for own in captions]
        )

    phrases = matcher.embed_phrases([phrase(name) for name in names]).T
    cells = np.array([(p.outlook.cells @ phrases).max(0) for p in tqdm(pictures, "COCO")])
    print(f"\nCOCO, {len(pictures)} pictures: mean average precision")
    for title, scores in {
        "chance": np.zeros(truth.shape),
        "words of one human caption": mentions(1),
        "words of all five human captions": mentions(5),
        "whole-frame embedding": np.array([p.whole() for p in pictures]) @ phrases,
        "best cell's embedding": cells,
    }.items():
        print(f"  {mean_average_precision(scores, truth):5.1f}  {title}")
    print("  unfiltered, labels, labels + cells (mAP); precision, recall of labels")
    for sources in choices(list(context.recognisers)):
        faint = np.mean([table([p.sightings(s) for p in pictures]) for s in sources], axis=0)
        labels = table([p.labels(sources) for p in pictures])
        fused = cells + 0.02 * labels
        means = (f"{mean_average_precision(x, truth):5.1f}" for x in (faint, labels, fused))
        said = labels > 0
        print(" ", *means, f" {truth[said].mean():4.0%} {said[truth].mean():4.0%} ", *sources)


def panoramas(folder: Path, context: VisualContext, matcher: Siglip, keep: Path) -> None:
    rows = [json.loads(line) for line in (folder / "labels.jsonl").read_text().splitlines()]
    first, *_ = sources = list(context.recognisers)
    print("\nPanoramas: objects named; of those, within 15°; absent things named; labels a frame")
    # The slow sources see a third of them.
    for chosen, step in [([first], 1), *((chosen, 3) for chosen in choices(sources))]:
        named, placed, invented, counts = [], [], [], []
        for row in rows[::step]:
            labels = Picture(
                folder / row["image"], "equirectangular", context, matcher, keep
            ).labels(chosen)
            counts.append(len(labels))
            for thing in row["objects"]:
                yaws = [x.bearing.yaw for x in labels if x.name == canonical(thing["query"])]
                named.append(bool(yaws))
                if yaws:
                    placed.append(any(sector(*s).contains(yaws[0]) for s in thing["yaw_deg"]))
            names = {label.name for label in labels}
            invented += [x in names for x in map(singular, row["absent"]) if x in SYNONYMS]
        shares = (f"{sum(x):3}/{len(x):3}" for x in (named, placed, invented))
        print(" ", *shares, f"{np.mean(counts):5.1f} ", *chosen, f"({len(counts)} frames)")


def singular(thing: str) -> str:
    """A topic, such as Cars, as a thing."""
    return canonical(thing.removesuffix("s") if thing.istitle() else thing)


def sector(start: float, end: float) -> Sector:
    width = math.radians((end - start) % 360)
    return Sector(math.radians(start) + width / 2, width + 2 * NEAR)


def costs(folder: Path, context: VisualContext, matcher: Siglip) -> None:
    frames = [Frame.open(path) for path in sorted(folder.glob("*.jpg"))[:3]]
    print("\nMilliseconds a 360° frame, median of 3")

    def timed(title: str, work: Callable[[int], T]) -> list[T]:
        results, seconds = [], []
        for index in range(len(frames)):
            start = time.perf_counter()
            results.append(work(index))
            seconds.append(time.perf_counter() - start)
        print(f"  {1000 * statistics.median(seconds):5.0f}  {title}")
        return results

    outlooks = timed("the view embeddings", lambda i: Outlook(frames[i], matcher, 0.0))
    for source, recogniser in context.recognisers.items():
        alone = VisualContext({source: recogniser})
        timed(source, lambda i, alone=alone: alone.extract(frames[i], outlooks[i]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds coco/ and panoramas/")
    parser.add_argument("keep", type=Path, help="a folder of your own for the models' outputs")
    parser.add_argument("--sources", nargs="+", default=SOURCES)
    args = parser.parse_args()
    matcher = load_matcher(Source.find(Options().matcher), choose())
    context = VisualContext.load(args.sources, matcher)
    coco(args.data / "coco", context, matcher, args.keep)
    panoramas(args.data / "panoramas", context, matcher, args.keep)
    costs(args.data / "panoramas", context, matcher)


if __name__ == "__main__":
    main()
