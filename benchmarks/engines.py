"""Check a compiled runtime against PyTorch, and time it beside its peers.

    python -m benchmarks.engines [--runtime tensorrt|cpu]

It needs no ROS and downloads nothing: the weights are random, of the real sizes. Each timing is a
whole caption of a fixed length, from pixels in host memory to token ids.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
import transformers

from benchmarks import random_weights
from quic_ros.models.decoding import Search
from quic_ros.models.loading import load_matcher, load_writer
from quic_ros.models.source import Source
from quic_ros.models.writer import CompiledWriter, Prompt
from quic_ros.runtime import Runtime, choose
from quic_ros.runtime.eager import TorchRuntime

QUERY = "Describe the furniture"
TOLERANCE = 0.1  # of a log-probability or a unit vector, in float16


def pictures(count: int, size: int) -> np.ndarray:
    return np.random.default_rng(0).integers(0, 256, (count, size, size, 3), np.uint8)


def disagreement(ours: CompiledWriter, reference: CompiledWriter) -> float:
    """The largest difference in log-probability, over a batch that both are led through."""
    texts = [QUERY, "Is there a sofa?", QUERY + " and the rest of the room"]
    runs = []
    for model in (reference, ours):
        sights = [model.see(picture) for picture in pictures(2, model.image_size)]
        prompts = [Prompt(sights[index % 2], text) for index, text in enumerate(texts)]
        seen = []
        for batch in (prompts[:1], prompts):
            model.slots.clear()
            steps = model.begin(batch)
            for token in range(300, 312):
                seen += steps
                steps = model.slots.extend([(step.context, [token]) for step in steps])
        runs.append(seen)
    worst = 0.0
    for expected, step in zip(*runs, strict=True):
        scores = dict(zip(step.candidates, step.scores, strict=True))
        best = scores.get(expected.candidates[0], -np.inf)
        worst = max(worst, abs(best - expected.scores[0]), abs(step.end_score - expected.end_score))
    return worst


def caption(model: CompiledWriter, tokens: int, beams: int = 1) -> Callable[[], object]:
    picture = pictures(1, model.image_size)[0]
    search = Search(beams, min_tokens=tokens, max_tokens=tokens, no_repeat=3 * (beams > 1))
    return lambda: model.generate([Prompt(model.see(picture), QUERY)], search)


def transformers_caption(
    folder: Path, dtype: torch.dtype, tokens: int, cache: str | None = None
) -> Callable[[], object]:
    """On a GPU, a static cache makes `generate` compile its decoding step."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = transformers.AutoModelForImageTextToText.from_pretrained(folder, dtype=dtype).to(device)
    vision = model.config.vision_config
    patches = (vision.image_size // vision.patch_size // model.config.scale_factor) ** 2
    ids = torch.tensor([[300] * 5 + [model.config.image_token_id] * patches + [300] * 8])
    picture = torch.from_numpy(pictures(1, vision.image_size)).permute(0, 3, 1, 2)[None]
    return lambda: model.generate(
        input_ids=ids.to(device),
        pixel_values=picture.to(device).to(dtype) / 127.5 - 1,
        min_new_tokens=tokens,
        max_new_tokens=tokens,
        do_sample=False,
        use_cache=True,
        cache_implementation=cache,
    ).tolist()


def race(title: str, runners: dict[str, Callable[[], object]], repeats: int) -> None:
    """Time the runners in turns, so that all meet the same load. The first is ours."""
    times: dict[str, list[float]] = {name: [] for name in runners}
    for _ in range(2 + repeats):
        for name, run in runners.items():
            start = time.perf_counter()
            run()
            times[name].append(1000 * (time.perf_counter() - start))
    print(f"\n{title:44}{'median':>9}{'p95':>9}  times ours")
    figures = {name: np.percentile(values[2:], [50, 95]) for name, values in times.items()}
    ours = next(iter(figures.values()))[0]
    for name, (median, slow) in figures.items():
        print(f"  {name:42}{median:6.1f} ms{slow:6.0f} ms{median / ours:8.2f}", flush=True)


def measure(runtime: Runtime, folder: Path, repeats: int, *, tiny: bool) -> bool:
    errors = {}
    for name, tokens in (("ofa", 20), ("smolvlm", 24)):
        source = Source.find(str(getattr(random_weights, name)(folder / name, tiny=tiny)))
        ours, eager = load_writer(source, runtime), load_writer(source, TorchRuntime())
        errors[name] = disagreement(ours, load_writer(source, TorchRuntime("float32")))
        for beams in (1, 5) if name == "ofa" else (1,):
            runners = {
                runtime.name: caption(ours, tokens, beams),
                "our modules in PyTorch": caption(eager, tokens, beams),
            }
            if name == "smolvlm":
                peer = partial(transformers_caption, source.path, tokens=tokens)
                runners["transformers, bfloat16"] = peer(torch.bfloat16)
                if torch.cuda.is_available():
                    runners["transformers, compiled"] = peer(torch.bfloat16, cache="static")
                else:
                    runners["transformers, float32"] = peer(torch.float32)
            race(f"{name}, {tokens} tokens, beam {beams}", runners, repeats)

    source = Source.find(str(random_weights.siglip(folder / "siglip", tiny=tiny)))
    matchers = [load_matcher(source, each) for each in (runtime, TorchRuntime())]
    views = pictures(20, matchers[0].image_size)
    vectors = [[*m.embed_pictures(views[:3]), m.embed_phrases(["a sofa"])] for m in matchers]
    errors["siglip"] = max(
        np.linalg.norm(a - b, axis=-1).max() for a, b in zip(*vectors, strict=True)
    )
    embed = [partial(matcher.embed_pictures, views) for matcher in matchers]
    race("siglip, 20 views", {runtime.name: embed[0], "our modules in PyTorch": embed[1]}, repeats)

    # A CPU may compute in bfloat16, which has three bits fewer than float16.
    limit = TOLERANCE * (4 if runtime.name == "cpu" else 1)
    print(f"\nLargest difference from PyTorch (at most {limit} passes)")
    for name, error in errors.items():
        print(f"  {name:10}{error:.4f}  {'ok' if error <= limit else 'FAILED'}")
    return all(error <= limit for error in errors.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--runtime", default="tensorrt", choices=("tensorrt", "cpu"))
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--tiny", action="store_true", help="miniature models, for a quick check")
    args = parser.parse_args()
    runtime = choose(args.runtime)
    print(runtime.reason)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["QUIC_CACHE"] = folder  # engines of random weights are not worth keeping
        return int(not measure(runtime, Path(folder), args.repeats, tiny=args.tiny))


if __name__ == "__main__":
    sys.exit(main())
