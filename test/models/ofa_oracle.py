"""The oracle's miniature OFA, whose weights follow from their names, as published files."""

import argparse
import csv
import gzip
import json
import math
import shutil
import zlib
from pathlib import Path

import numpy as np
import torch

FOLDER = Path(__file__).parent / "oracle"
WORDS = "encoder.embed_tokens.weight"


def keys(size):
    with gzip.open(FOLDER / f"keys_{size}.tsv.gz", "rt") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    return [row | {"shape": [int(n) for n in row["shape"].split(",") if n]} for row in rows]


def draw(name, shape):
    if name in ("decoder.embed_tokens.weight", "decoder.output_projection.weight"):
        name = WORDS
    z = np.random.default_rng(zlib.crc32(name.encode())).standard_normal(shape)
    if name == WORDS:
        z[1] = 0
        return 0.3 * z
    if name == "decoder.layer_norm.weight":
        return z
    if name.endswith("running_var"):
        return np.exp(0.2 * z)
    for ending, mean, spread in (
        (("running_mean", ".bias"), 0, 0.1),
        ("c_attn", 1, 0.3),
        ("bn3.weight", 0.3, 0.05),
        ("mid_layer_norm.weight", 0.4, 0.1),
    ):
        if name.endswith(ending):
            return mean + spread * z
    if z.ndim == 1:
        return 1 + 0.2 * z
    if z.ndim == 4:
        return (z - z.mean((1, 2, 3), keepdims=True)) * math.sqrt(2 / z[0].size)
    if "rel_pos_table_list" in name or "positions" in name:
        return z
    if "type_embedding" in name:
        return 0.2 * z
    return (2 if name.endswith(("q_proj.weight", "k_proj.weight")) else 1) * z / math.sqrt(shape[1])


def state(column):
    """The miniature's state dict, under the keys of one column."""
    return {
        row[column]: torch.tensor(draw(row["hub_key"], row["shape"]), dtype=torch.float32)
        if row["dtype"] == "float32"
        else torch.tensor(0).expand(row["shape"])
        for row in keys("mini")
    }


def write_vocabulary(folder):
    (folder / "vocab.json").write_text(json.dumps({chr(0x4E00 + i): i for i in range(72)}))
    (folder / "merges.txt").write_text("#version: 0.2\n")


def write_hub_folder(folder):
    shutil.copy(FOLDER / "config.json", folder)
    torch.save(state("hub_key"), folder / "pytorch_model.bin")
    write_vocabulary(folder)
    return folder


def write_fairseq_file(folder, weights=None, **flags):
    weights = weights or state("fairseq_key")
    weights |= {"encoder.version": torch.tensor([3.0]), "decoder.version": torch.tensor([3.0])}
    torch.save({"model": weights, "cfg": {"model": argparse.Namespace(**flags)}}, folder / "ofa.pt")
    write_vocabulary(folder)
    return folder / "ofa.pt"
