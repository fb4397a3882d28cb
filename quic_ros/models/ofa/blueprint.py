"""OFA's three graphs. Biases that depend only on shapes are computed here, once, in float32."""

from dataclasses import asdict
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from quic_ros.models.layers import penalty, rank
from quic_ros.models.ofa import CAPTION_TOKENS, EOS, SLOTS, SOURCES, Settings
from quic_ros.models.ofa.checkpoint import Checkpoint
from quic_ros.models.ofa.network import OfaNetwork
from quic_ros.models.slots import SEQUENCES, STEP_INPUTS, STEP_OUTPUTS
from quic_ros.runtime.graph import Assets, Blueprint, Graph, Port, Precision

PROMPT_TOKENS = 60  # with 900 patches, 960 states: a multiple of 64, as fused attention likes


class _See(nn.Module):
    def __init__(self, network: OfaNetwork) -> None:
        super().__init__()
        self.encoder = network.encoder

    def forward(self, pixels: Tensor) -> Tensor:
        return self.encoder.see(pixels)[0]


class _Encode(nn.Module):
    """The encoder, as far as the keys and values that the decoder's layers read."""

    bias: Tensor

    def __init__(self, network: OfaNetwork, bias: Tensor) -> None:
        super().__init__()
        self.network = network
        self.register_buffer("bias", bias)

    def forward(self, patches: Tensor, prompt: Tensor) -> Tensor:
        states, _ = self.network.encoder(patches, prompt, self.bias)
        return self.network.decoder.remember(states)[None]


class _Decode(nn.Module):
    """One step: see `quic_ros.models.slots` for the inputs that all decoders have."""

    bias: Tensor
    cross: Tensor

    def __init__(self, network: OfaNetwork, bias: Tensor, cross: Tensor) -> None:
        super().__init__()
        self.decoder = network.decoder
        self.words = network.encoder.embed_tokens
        self.register_buffer("bias", bias)
        self.register_buffer("cross", cross)

    def forward(
        self,
        tokens: Tensor,
        memory: Tensor,  # [sources, layers, 2, heads, states, head width]
        reads: Tensor,  # [tokens, sources, states]
        cache: Tensor,  # [slots, layers, 2, heads, head width]
        slot_positions: Tensor,
        positions: Tensor,
        seen: Tensor,
        own: Tensor,
        picks: Tensor,
    ) -> tuple[Tensor, ...]:
        dtype = self.bias.dtype
        bias = self.bias.index_select(2, positions)
        bias = bias.index_select(3, torch.cat([slot_positions, positions]))
        bias = bias + torch.cat([penalty(seen, dtype), penalty(own, dtype)], -1)
        cross = self.cross.index_select(1, positions)[:, :, None] + penalty(reads, dtype)
        states, entries = self.decoder(
            self.words(tokens),
            positions,
            bias,
            memory.permute(1, 2, 3, 0, 4, 5).flatten(3, 4),
            cross.flatten(2),
            cache.permute(1, 2, 3, 0, 4),
        )
        logits = functional.linear(states.index_select(0, picks), self.words.weight)
        return entries.permute(3, 0, 1, 2, 4), *rank(logits, EOS)


def build(path: Path, precision: Precision) -> Blueprint:
    checkpoint = Checkpoint.read(path)
    return assemble(checkpoint, precision, (checkpoint.image_size,) * 2, PROMPT_TOKENS)


@torch.no_grad()
def assemble(
    checkpoint: Checkpoint, precision: Precision, image: tuple[int, int], prompt_tokens: int
) -> Blueprint:
    """The graphs for one picture height and width, and one longest prompt."""
    network, shape = checkpoint.network, checkpoint.network.shape
    positions, bias = network.encoder.geometry(*image, prompt_tokens)
    modules = [
        _See(network),
        _Encode(network, bias),
        _Decode(network, *network.decoder.geometry(CAPTION_TOKENS + 1, positions)),
    ]

    states, heads = len(positions), shape.encoder_attention_heads
    slot = (shape.decoder_layers, 2, heads, shape.head_width)
    source = (shape.decoder_layers, 2, heads, states, shape.head_width)
    patches = Port("patches", "float", (states - prompt_tokens, shape.d_model))
    sizes = [(2, 1, 64), (8, 1, 256), (SEQUENCES, SOURCES, SLOTS)]
    graphs = [
        Graph("see", [Port("pixels", "uint8", (1, *image, 3))], [patches]),
        Graph(
            "encode",
            [patches, Port("prompt", "int32", (prompt_tokens,))],
            [Port("source", "float", (1, *source))],
        ),
        Graph(
            "decode",
            [
                Port("tokens", "int32", ("tokens",)),
                Port("memory", "float", ("sources", *source)),
                Port("reads", "bool", ("tokens", "sources", states)),
                Port("cache", "float", ("slots", *slot)),
                Port("slot_positions", "int32", ("slots",)),
                *STEP_INPUTS,
            ],
            [Port("entries", "float", ("tokens", *slot)), *STEP_OUTPUTS],
            [{"tokens": t, "picks": t, "sources": m, "slots": s} for t, m, s in sizes],
        ),
    ]
    settings = Settings(
        checkpoint.image_size, checkpoint.prompt, prompt_tokens, shape.vocab_size, slot, source
    )
    dtype = getattr(torch, precision)
    return Blueprint(
        Assets("ofa", asdict(settings), checkpoint.tokenizer, {}),
        [(graph, module.to(dtype).eval()) for graph, module in zip(graphs, modules, strict=True)],
    )
