import json
from pathlib import Path

import numpy as np
import pytest
import torch

from quic_ros.errors import ModelError
from quic_ros.models.decoding import Search
from quic_ros.models.ofa import Ofa
from quic_ros.models.ofa.blueprint import assemble
from quic_ros.models.ofa.checkpoint import CAPTION_PROMPT, Checkpoint
from quic_ros.models.ofa.network import OfaShape
from quic_ros.models.writer import Prompt
from quic_ros.runtime.cpu import CpuRuntime
from quic_ros.runtime.eager import TorchRuntime
from quic_ros.runtime.graph import Recipe
from test.models import ofa_oracle

ORACLE = np.load(ofa_oracle.FOLDER / "oracle.npz")
CASES = ["square", "batch", "long", "full"]


@pytest.fixture(scope="module")
def hub_folder(tmp_path_factory):
    return ofa_oracle.write_hub_folder(tmp_path_factory.mktemp("hub"))


def pixels(case):
    return ORACLE[f"{case}_image"].transpose(0, 2, 3, 1)


def assert_logits(path, case, field="logits"):
    inputs = pixels(case), ORACLE[f"{case}_input_ids"], ORACLE[f"{case}_decoder_input_ids"]
    with torch.no_grad():
        logits = Checkpoint.read(path).network(*map(torch.tensor, inputs)).numpy()
    real = ORACLE[f"{case}_labels"] != 1
    np.testing.assert_allclose(logits[real], ORACLE[f"{case}_{field}"][real], rtol=0, atol=2e-4)


def test_this_numpy_draws_the_oracles_weights():
    for row in ofa_oracle.keys("mini")[2:40]:
        if row["dtype"] == "float32":
            drawn = ofa_oracle.draw(row["hub_key"], row["shape"])
            assert np.abs(drawn).sum() == pytest.approx(float(row["abs_sum"]), rel=1e-5)


@pytest.mark.parametrize("case", CASES)
def test_a_hub_folder_gives_the_oracles_logits(hub_folder, case):
    assert_logits(hub_folder, case)


@pytest.mark.parametrize(
    ("flags", "field"), [({"disable_entangle": True}, "logits"), ({}, "logits_entangled")]
)
def test_a_fairseq_file_gives_the_logits_that_its_flags_call_for(tmp_path, flags, field):
    assert_logits(ofa_oracle.write_fairseq_file(tmp_path, **flags), "batch", field)


def test_far_tokens_share_the_oracles_buckets():
    buckets = OfaShape().text_buckets(torch.arange(-1023, 1024))
    assert buckets.tolist() == ORACLE["token_bucket_by_distance"].tolist()


@pytest.mark.parametrize(
    ("case", "runtime"), [*((case, TorchRuntime) for case in CASES), ("batch", CpuRuntime)]
)
@pytest.mark.usefixtures("empty_cache")
def test_the_graphs_find_the_oracles_greedy_and_beam_tokens(hub_folder, case, runtime):
    rows = ORACLE[f"{case}_input_ids"]

    def build(precision):
        size = pixels(case).shape[1:3]
        return assemble(Checkpoint.read(hub_folder), precision, size, rows.shape[1] + 3)

    model = Ofa(runtime("float32").load(Recipe("oracle", case, build)))
    model.encode = json.loads  # the oracle's prompts are ids, not text
    prompts = [
        Prompt(model.see(picture), json.dumps(row[row != 1][1:-1].tolist()))
        for picture, row in zip(pixels(case), rows, strict=True)
    ]

    def ids(search):
        found = model.generate(prompts, search)
        padded = [[[*h.tokens, 2] + [1] * (16 - len(h.tokens)) for h in row] for row in found]
        return np.array(padded), [[h.score for h in row] for row in found]

    greedy, _ = ids(Search(max_tokens=16))
    beams, scores = ids(Search(beams=5, max_tokens=16, no_repeat=3))
    np.testing.assert_array_equal(greedy[:, 0], ORACLE[f"{case}_greedy"])
    np.testing.assert_array_equal(beams, ORACLE[f"{case}_beam"])
    np.testing.assert_allclose(scores, ORACLE[f"{case}_beam_scores"], atol=2e-4)


@pytest.mark.parametrize("column", ["hub_key", "fairseq_key"])
@pytest.mark.parametrize(
    ("size", "heads"), [("tiny", 4), ("medium", 8), ("base", 12), ("large", 16)]
)
def test_every_key_of_each_real_size_finds_its_place(tmp_path, size, heads, column):
    weights = {row[column]: torch.tensor(0.0).expand(row["shape"]) for row in ofa_oracle.keys(size)}
    checkpoint = Checkpoint.read(ofa_oracle.write_fairseq_file(tmp_path, weights))
    assert checkpoint.network.shape.encoder_attention_heads == heads
    assert not any(tensor.is_meta for tensor in checkpoint.network.state_dict().values())


def test_a_fairseq_file_alone_gets_the_published_prompt_and_vocabulary(tmp_path):
    file = ofa_oracle.write_fairseq_file(tmp_path)
    (tmp_path / "vocab.json").unlink()
    checkpoint = Checkpoint.read(file)
    assert (checkpoint.prompt, checkpoint.image_size) == (CAPTION_PROMPT, 480)
    assert checkpoint.tokenizer.encode(checkpoint.prompt).ids == [99, 473, 5, 2274, 6190, 116]


def test_a_missing_tensor_is_named(tmp_path):
    weights = ofa_oracle.state("fairseq_key")
    del weights["decoder.layers.1.encoder_attn.c_attn"]
    with pytest.raises(ModelError, match=r"decoder\.layers\.1\.cross_attn\.c_attn is missing"):
        Checkpoint.read(ofa_oracle.write_fairseq_file(tmp_path, weights))


@pytest.mark.parametrize("flag", ["scale_resids", "interpolate_position", "sync_bn"])
def test_a_variant_with_other_arithmetic_is_refused(tmp_path, flag):
    with pytest.raises(ModelError, match=flag):
        Checkpoint.read(ofa_oracle.write_fairseq_file(tmp_path, **{flag: True}))


def test_code_in_a_checkpoint_is_never_run(tmp_path):
    class Toucher:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    torch.save({"model": Toucher()}, tmp_path / "ofa.pt")
    with pytest.raises(ModelError, match="will not be run"):
        Checkpoint.read(tmp_path / "ofa.pt")
    assert not (tmp_path / "touched").exists()


def test_a_truncated_checkpoint_is_called_damaged(tmp_path, hub_folder):
    (tmp_path / "ofa.pt").write_bytes((hub_folder / "pytorch_model.bin").read_bytes()[:99999])
    with pytest.raises(ModelError, match="damaged"):
        Checkpoint.read(tmp_path / "ofa.pt")


def test_our_checkpoint_keeps_its_weights_and_prompt_and_states_its_format(tmp_path, hub_folder):
    published = Checkpoint.read(hub_folder)
    Checkpoint(published.network, published.tokenizer, " {query}?", 96).write(tmp_path)
    assert_logits(tmp_path, "square")
    assert (Checkpoint.read(tmp_path).prompt, Checkpoint.read(tmp_path).image_size) == (
        " {query}?",
        96,
    )

    config = tmp_path / "config.json"
    config.write_text(config.read_text().replace('"format": 1', '"format": 2'))
    with pytest.raises(ModelError, match="upgrade"):
        Checkpoint.read(tmp_path)
