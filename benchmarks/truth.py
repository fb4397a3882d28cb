"""Measure the check, the bearings and the captions on labelled panoramas.

    python -m benchmarks.truth DATA presence|mentions|turning|lenses|cider [--out FILE.jsonl]

DATA holds panoramas/labels.jsonl and quic360/indoor.
"""

import argparse
import csv
import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from quic_ros.captioning import Caption, Captioner, Query, Scene
from quic_ros.captioning.calibration import Calibration, Evidence
from quic_ros.captioning.labels import read_cases
from quic_ros.frames import Frame, redraw
from quic_ros.sphere import PRESETS, Bearing
from quic_ros.sphere.bearings import Rotation

FOLDS = 10
LAYOUTS = {
    "dual_fisheye": (2560, 1280),
    "insta360": (2560, 1280),
    "gear360": (2560, 1280),
    "theta_s": (1920, 1080),
    "fisheye": (1440, 1440),
    "fisheye_up": (1440, 1440),
    "pinhole": (1280, 720),
}


def rate(title: str, outcomes: Iterable[object]) -> None:
    hits = [bool(outcome) for outcome in outcomes]
    print(f"{title:62}{100 * np.mean(hits):6.1f}%  ({sum(hits)} of {len(hits)})", flush=True)


def labelled(data: Path) -> Iterator[tuple[dict, Frame]]:
    lines = (data / "panoramas/labels.jsonl").read_text().splitlines()
    for row in tqdm([json.loads(line) for line in lines], mininterval=30):
        yield row, Frame.open(data / "panoramas" / row["image"])


def near(bearing: Bearing, label: dict) -> bool:
    """Within 15° of any instance's range of yaws."""
    yaw = math.degrees(bearing.yaw)
    return any(
        abs(math.remainder(yaw - (low + high) / 2, 360)) <= (high - low) / 2 + 15
        for low, high in label["yaw_deg"]
    )


def locate(scene: Scene, label: dict) -> Bearing:
    return scene.finder.peaks(Query.parse(label["query"]))[0].bearing


def _mentions(caption: Caption, label: dict) -> bool:
    text = caption.text.lower()
    return caption.found and any(re.search(rf"\b{re.escape(w)}", text) for w in label["mention"])


def record(file: Path | None, image: str, method: str, captions: list[Caption]) -> None:
    if file:
        with file.open("a") as out:
            for c in captions:
                row = {"image": image, "method": method, "query": c.query, "text": c.text}
                print(json.dumps(row | {"spoken": c.spoken}), file=out)


def presence(captioner: Captioner, data: Path, out: Path | None) -> None:
    """The calibration is fitted again for each tenth of the pictures, without them."""
    cases = [c for c in read_cases(data / "panoramas/labels.jsonl") if not c.query.topic.whole]
    evidence, folds, bearings = [], [], []
    for index, (row, frame) in enumerate(labelled(data)):
        scene = captioner.look(frame)
        own = [case.evidence(scene) for case in cases if case.image.name == row["image"]]
        evidence, folds = evidence + own, folds + [index % FOLDS] * len(own)
        bearings += [near(locate(scene, label), label) for label in row["objects"]]

    truth, fold = np.array([case.present for case in cases]), np.array(folds)
    plausible = np.array([not case.query.topic.name for case in cases])
    shipped = captioner.checker.calibration
    for title, signals in (
        ("default", evidence),
        ("match only", [Evidence(e.match) for e in evidence]),
    ):
        chance = np.empty(len(cases))
        for held in range(FOLDS):
            rest = [signal for signal, f in zip(signals, fold, strict=True) if f != held]
            fit = Calibration.fit(shipped.matcher, shipped.model, rest, truth[fold != held])
            chance[fold == held] = [
                fit.probability(signals[i]) for i in np.flatnonzero(fold == held)
            ]
        found = chance >= captioner.checker.threshold
        rate(f"{title}: absent things described", found[~truth])
        rate(f"{title}: of those, plausible objects", found[~truth & plausible])
        rate(f"{title}: present things answered", found[truth])
        rate(f"{title}: of those, objects", found[truth & plausible])
        bins = np.minimum(chance * 10, 9).astype(int)
        error = sum(abs((chance - truth)[bins == b].sum()) for b in range(10)) / len(chance)
        print(f"{title}: calibration error {error:.3f}, Brier {np.mean((chance - truth) ** 2):.3f}")
    rate("Bearing within 15°", bearings)
    print("Fitted on all:", Calibration.fit(shipped.matcher, shipped.model, evidence, truth))


def mentions(captioner: Captioner, data: Path, out: Path | None) -> None:
    """Beam search is slow, so the paper's method gets every third picture."""
    methods = {"check": captioner, "paper": replace(captioner, checker=None)}
    hits = defaultdict(list)
    for index, (row, frame) in enumerate(labelled(data)):
        queries = [label["query"] for label in row["topics"]]
        for method in list(methods)[: 1 + (index % 3 == 0)]:
            captions = methods[method].look(frame).describe_all(queries)
            hits[method] += map(_mentions, captions, row["topics"])
            record(out, row["image"], method, captions)
    for method, own in hits.items():
        rate(f"Topic captions with a mention word, method {method}", own)


def turning(captioner: Captioner, data: Path, out: Path | None) -> None:
    """Every fourth panorama, turned by a random angle, and tilted by 20°."""
    random = np.random.default_rng(0)
    verdicts, turns, tilts = [], [], []
    for row, frame in list(labelled(data))[::4]:
        queries = [Query.parse(q) for q in [o["query"] for o in row["objects"]] + row["absent"][2:]]
        rotations = (
            Rotation(),
            Rotation(yaw=random.uniform(-3, 3)),
            Rotation(pitch=math.radians(20)),
        )
        findings = []
        for rotation in rotations:
            camera = replace(PRESETS["equirectangular"], mounting=rotation)
            scene = captioner.look(Frame(redraw(frame, camera, frame.width, frame.height).pixels))
            findings.append([scene.finder.find(query) for query in queries])
        for level, *moved in zip(*findings, strict=True):
            verdicts.append(level.found == moved[0].found)
            for errors, other, rotation in zip((turns, tilts), moved, rotations[1:], strict=True):
                if level.best and other.best:
                    back = Bearing.of(rotation.matrix @ other.best.bearing.vector)
                    errors.append(math.degrees(back.angle_to(level.best.bearing)))
    rate("Turned: the same verdict", verdicts)
    rate(f"Turned: bearing follows within 3° (median {np.median(turns):.1f}°)", np.less(turns, 3))
    rate(f"Tilted: bearing follows within 15° (median {np.median(tilts):.1f}°)", np.less(tilts, 15))


def lenses(captioner: Captioner, data: Path, out: Path | None) -> None:
    """Each layout beside the panorama, on the objects whose place in the panorama it sees."""
    results = defaultdict(list)
    for row, frame in labelled(data):
        if not row["objects"]:
            continue
        scene = captioner.look(frame)
        places = [(label, locate(scene, label)) for label in row["objects"]]
        for name, size in LAYOUTS.items():
            drawn = redraw(frame, name, *size)
            seen = [(label, place) for label, place in places if drawn.sees(place.vector)]
            other = Scene(drawn, None, captioner.checker)
            results[name] += [
                (near(locate(other, label), label), near(p, label)) for label, p in seen
            ]
    for name, pairs in results.items():
        rate(
            f"{name} (the panorama: {100 * np.mean(pairs, 0)[1]:.1f}%)", (ours for ours, _ in pairs)
        )


def cider(captioner: Captioner, data: Path, out: Path | None) -> None:
    """CIDEr-D with a plain word tokenizer, beside its two controls."""
    from pycocoevalcap.cider.cider import Cider

    def rows(file: Path) -> list[dict]:
        with file.open() as lines:
            return list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))

    def words(text: str) -> str:
        return " ".join(re.findall(r"[a-z0-9]+", text.lower()))

    folder = data / "quic360/indoor"
    references = defaultdict(list)
    for row in rows(folder / "train.tsv") + rows(folder / "valid.tsv"):
        references[Path(row["url"]).name, row["query"]].append(words(row["annotation"]))
    images = list(dict.fromkeys(image for image, _ in references))
    texts = {"check": {}, "paper": {}}
    for index, image in enumerate(tqdm(images, mininterval=30)):
        frame = Frame.open(folder / "images" / image)
        methods = {"check": captioner, "paper": replace(captioner, checker=None)}
        for method in list(methods)[: 1 + (index % 5 == 0)]:
            captions = (
                methods[method].look(frame).describe_all([q for i, q in references if i == image])
            )
            texts[method] |= {(image, c.query): words(c.text) for c in captions}
            record(out, image, method, captions)

    def scores(candidates: dict) -> dict:
        everywhere = {key: [candidates.get(key, "")] for key in references}
        each = dict(zip(references, Cider().compute_score(references, everywhere)[1], strict=True))
        return {key: 100 * each[key] for key in candidates}

    def shifted(candidates: dict, by: int) -> dict:
        groups = defaultdict(list)
        for key in candidates:
            groups[key[1]].append(key)
        return {
            k: candidates[g[(i + by) % len(g)]] for g in groups.values() for i, k in enumerate(g)
        }

    def blind(key: tuple[str, str]) -> str:
        """Of the other pictures' captions for the query, the one most like the rest."""
        pool = [t for (i, q), own in references.items() if q == key[1] and i != key[0] for t in own]
        sets = [set(text.split()) for text in pool]
        likeness = [sum(len(a & b) / len(a | b) for b in sets) for a in sets]
        return pool[int(np.argmax(likeness))] if pool else key[1]

    untuned = set(images[110:])  # the wording was chosen on the first 110
    for title, candidates in (
        ("All rows", texts["check"]),
        (
            "Rooms not used for wording",
            {k: t for k, t in texts["check"].items() if k[0] in untuned},
        ),
        ("Every fifth room", {key: texts["check"][key] for key in texts["paper"]}),
        ("The same, paper's method", texts["paper"]),
    ):
        own = np.mean([*scores(candidates).values()])
        other = np.mean([[*scores(shifted(candidates, by)).values()] for by in range(1, 6)])
        print(f"{title:30}{len(candidates):4} rows  CIDEr {own:5.1f}  on other images {other:5.1f}")
    baseline = np.mean([*scores({key: blind(key) for key in references}).values()])
    print(f"{'Blind baseline':30}{len(references):4} rows  CIDEr {baseline:5.1f}")


def main() -> None:
    measures = {
        measure.__name__: measure for measure in (presence, mentions, turning, lenses, cider)
    }
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--out", type=Path, help="append every caption here, to read")
    args = parser.parse_args()
    measures[args.measure](Captioner.load(), args.data, args.out)


if __name__ == "__main__":
    main()
