"""SigLIP in PyTorch, with its pooling head also applied to each part of a picture."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from quic_ros.models.layers import Perceptron, TowerShape, VisionTower, tower
from quic_ros.models.siglip import CELLS

_BLUR = 0.45  # a cell's Gaussian window, in cell widths


class _Head(nn.Module):
    """Pools patches by attention from one learned probe.

    Confining that attention to a window embeds that part of the picture in the texts' space, for
    a fiftieth of the cost of the tower. The first window is the whole picture: SigLIP's own output.
    """

    windows: Tensor

    def __init__(self, shape: TowerShape) -> None:
        super().__init__()
        width, side = shape.hidden_size, shape.image_size // shape.patch_size
        self.heads = shape.num_attention_heads
        self.probe = nn.Parameter(torch.zeros(1, 1, width))
        self.attention = nn.MultiheadAttention(width, self.heads)  # for its weights' names
        self.layernorm = nn.LayerNorm(width, shape.layer_norm_eps)
        self.mlp = Perceptron(shape)
        patches = (torch.arange(side, device="cpu") + 0.5) * CELLS / side
        cells = torch.arange(CELLS, device="cpu") + 0.5
        distances = torch.cdist(
            torch.cartesian_prod(cells, cells), torch.cartesian_prod(patches, patches)
        )
        windows = functional.pad(-((distances / _BLUR) ** 2) / 2, (0, 0, 1, 0))
        self.register_buffer("windows", windows, persistent=False)

    def forward(self, patches: Tensor) -> Tensor:
        weights, biases = self.attention.in_proj_weight, self.attention.in_proj_bias
        query, keys, values = (
            torch.unflatten(functional.linear(x, weight, bias), -1, (self.heads, -1)).transpose(
                1, 2
            )
            for x, weight, bias in zip(
                (self.probe, patches, patches), weights.chunk(3), biases.chunk(3), strict=True
            )
        )
        scores = (keys * query).sum(-1)[:, :, None] * query.shape[-1] ** -0.5
        mixed = (scores + self.windows.to(scores.dtype)).softmax(-1) @ values
        pooled = self.attention.out_proj(mixed.transpose(1, 2).flatten(2))
        output: Tensor = pooled + self.mlp(self.layernorm(pooled))
        return output


class ImageModel(VisionTower):
    """[n, side, side, 3] bytes to unit vectors [n, 1 + CELLS², width]."""

    def __init__(self, shape: TowerShape) -> None:
        super().__init__(shape)
        self.head = _Head(shape)

    def forward(self, pixels: Tensor) -> Tensor:
        return functional.normalize(self.head(super().forward(pixels)).float(), dim=-1)


class TextModel(nn.Module):
    """Word vectors [n, tokens, width] to unit vectors [n, width]."""

    def __init__(self, shape: TowerShape, tokens: int, width: int) -> None:
        super().__init__()
        self.position_embedding = nn.Embedding(tokens, shape.hidden_size)
        self.layers = tower(shape)
        self.final_layer_norm = nn.LayerNorm(shape.hidden_size, shape.layer_norm_eps)
        self.head = nn.Linear(shape.hidden_size, width)

    def forward(self, words: Tensor) -> Tensor:
        last = self.layers(words + self.position_embedding.weight)[:, -1]
        return functional.normalize(self.head(self.final_layer_norm(last)).float(), dim=-1)
