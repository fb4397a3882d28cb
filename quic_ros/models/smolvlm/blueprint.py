"""From a SmolVLM checkpoint to its graphs."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from quic_ros.models.layers import TowerShape, join, renamed
from quic_ros.models.slots import SEQUENCES, STEP_INPUTS, STEP_OUTPUTS
from quic_ros.models.smolvlm import CHUNK, END, SLOTS, Settings, token_id
from quic_ros.models.smolvlm.network import Decoder, Eye, LlamaShape
from quic_ros.models.source import weight_files
from quic_ros.models.weights import fill, read_config, read_safetensors, shape_from
from quic_ros.runtime.graph import Assets, Blueprint, Graph, Port, Precision

_LEVELS = ("model", "embeddings", "encoder", "connector", "modality_projection")
# Tokens and slots. For a size of one token, TensorRT would store half of the weights again.
_SIZES = [(2, 256), (SEQUENCES, 512), (CHUNK, 256), (SEQUENCES, SLOTS), (CHUNK, SLOTS)]


def build(folder: Path, precision: Precision) -> Blueprint:
    config = read_config(folder)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    vision = shape_from(TowerShape, config["vision_config"])
    text = config["text_config"]
    shape = shape_from(LlamaShape, {**text, **(text.get("rope_parameters") or {})})
    with torch.device("meta"):
        eye = Eye(vision, config.get("scale_factor", 2), shape.hidden_size)
        decoder = Decoder(shape, token_id(tokenizer, END))

    weights = _flattened(read_safetensors(weight_files(folder), getattr(torch, precision)))
    words = weights.pop("decoder.embed_tokens.weight")
    weights.setdefault("decoder.lm_head.weight", words)  # absent where the two are tied
    fill(nn.ModuleDict({"eye": eye, "decoder": decoder}), weights, folder)

    slot = (shape.num_hidden_layers, 2, shape.groups, shape.head_width)
    seeing = Graph(
        "see",
        [Port("pixels", "uint8", (1, vision.image_size, vision.image_size, 3))],
        [Port("image", "float", (eye.side**2, shape.hidden_size))],
    )
    decoding = Graph(
        "decode",
        [
            Port("embeddings", "float", ("tokens", shape.hidden_size)),
            Port("cache", "float", ("slots", *slot)),
            *STEP_INPUTS,
        ],
        [Port("entries", "float", ("tokens", *slot)), *STEP_OUTPUTS],
        [{"tokens": t, "slots": s, "picks": min(t, SEQUENCES)} for t, s in _SIZES],
    )
    settings = asdict(Settings(vision.image_size, slot))
    assets = Assets("smolvlm", settings, tokenizer, {"words": words.numpy()})
    return Blueprint(assets, [(seeing, eye), (decoding, decoder)])


def _flattened(published: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The weights under our modules' names."""
    weights = renamed(published, dict.fromkeys(_LEVELS, ""))
    seeing = {k: weights.pop(k) for k in list(weights) if k.startswith(("vision_model.", "proj."))}
    weights = renamed(weights, dict.fromkeys(("text_model", "self_attn", "mlp"), ""))
    join(weights, ("q_proj", "k_proj", "v_proj"), "qkv_proj")
    join(weights, ("gate_proj", "up_proj"), "gate_up_proj")
    return {f"eye.{k}": v for k, v in seeing.items()} | {
        f"decoder.{k}": v for k, v in weights.items()
    }
