"""The default captioner with its real weights, against `transformers`."""

import numpy as np
import pytest
import torch
from transformers import AutoModelForImageTextToText, AutoTokenizer

from quic_ros.captioning import Options
from quic_ros.frames import Frame
from quic_ros.models.decoding import Search
from quic_ros.models.loading import load_writer
from quic_ros.models.source import Source
from quic_ros.models.writer import Prompt
from quic_ros.runtime.eager import TorchRuntime
from test.miniature import SAMPLES

ASKED = {"interior": "Describe the furniture.", "city": "What is the weather like?"}
TOKENS = 16


def picture(name):
    return Frame.open(SAMPLES / f"{name}.jpg").overview(512)


def transformers_tokens(model, tokenizer, pixels, text, count):
    """Greedy tokens for one tile, with the chat as the published processor writes it."""
    image = f"<fake_token_around_image><global-img>{'<image>' * 64}<fake_token_around_image>"
    ids = tokenizer(
        f"<|im_start|>User:{image}{text}<end_of_utterance>\nAssistant:", return_tensors="pt"
    ).input_ids
    values = torch.tensor(pixels).permute(2, 0, 1)[None, None] / 127.5 - 1
    output = model.generate(
        input_ids=ids, pixel_values=values, max_new_tokens=count, do_sample=False, use_cache=True
    )
    return tuple(t for t in output[0, ids.shape[1] :].tolist() if t != tokenizer.eos_token_id)


@pytest.fixture(scope="module")
def source():
    return Source.find(Options().model)


@pytest.fixture(scope="module")
def exact(source):
    """Our greedy tokens in float32, and the largest value that any module gave on the way."""
    largest = []

    def measure(module, inputs, output):
        if isinstance(output, torch.Tensor):
            largest.append(float(output.abs().max()))

    model = load_writer(source, TorchRuntime("float32"))
    with torch.nn.modules.module.register_module_forward_hook(measure):
        prompts = [Prompt(model.see(picture(name)), text) for name, text in ASKED.items()]
        found = model.generate(prompts, Search(max_tokens=TOKENS))
    return [best.tokens for best, *_ in found], max(largest)


def test_a_batch_gets_the_greedy_tokens_of_transformers(source, exact):
    model = AutoModelForImageTextToText.from_pretrained(source.path, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(source.path)
    assert exact[0] == [
        transformers_tokens(model, tokenizer, picture(name), text, TOKENS)
        for name, text in ASKED.items()
    ]


def test_the_real_weights_stay_well_within_half_precision(exact):
    assert 100 < exact[1] < np.finfo(np.float16).max / 1.5


def test_the_compiled_half_precision_graphs_begin_the_same_way(captioner, exact):
    model = captioner.writer
    prompts = [Prompt(model.see(picture(name)), text) for name, text in ASKED.items()]
    found = model.generate(prompts, Search(max_tokens=3))
    assert [best.tokens for best, *_ in found] == [tokens[:3] for tokens in exact[0]]


def test_special_tokens_in_a_query_are_only_text(captioner):
    tokenizer = captioner.writer.tokenizer
    added = tokenizer.get_added_tokens_decoder()
    text = " ".join(token.content for token in added.values())
    ids = captioner.writer.encode(text)
    assert not set(ids) & set(added)
    assert tokenizer.decode(ids) == text
