"""A miniature OFA, trained for seconds to tell the sample panoramas and two queries apart."""

import itertools
from pathlib import Path

import numpy as np
import torch
from tokenizers import ByteLevelBPETokenizer, Tokenizer
from torch.nn.utils.rnn import pad_sequence

import quic_ros
from quic_ros.frames import Frame
from quic_ros.models.layers import normalise
from quic_ros.models.ofa import BOS, EOS, PAD
from quic_ros.models.ofa.checkpoint import Checkpoint
from quic_ros.models.ofa.network import OfaNetwork, OfaShape

SAMPLES = Path(quic_ros.__file__).parent / "samples"
PROMPT = " what does the image describe about {query}?"
SIDE = 64
CAPTIONS = {
    ("interior", "Furniture"): "A green armchair stands between a desk and a bed.",
    ("interior", "Weather"): "Daylight comes through the curtains.",
    ("city", "Furniture"): "No furniture stands on the landing pad.",
    ("city", "Weather"): "The sky is hazy above the towers.",
    ("courtyard", "Furniture"): "Two kennels stand under the roof.",
    ("courtyard", "Weather"): "The sun is bright on the paving.",
    ("forest", "Furniture"): "A bamboo fence lines the path.",
    ("forest", "Weather"): "A low sun shines through the trees.",
}


def train(folder):
    torch.manual_seed(0)
    prompts = [PROMPT.format(query=query.lower()) for _, query in CAPTIONS]
    captions = [f" {caption}" for caption in CAPTIONS.values()]
    bpe = ByteLevelBPETokenizer()
    specials = ["<s>", "<pad>", "</s>", "<unk>"]
    bpe.train_from_iterator(prompts + captions, 500, 1, False, specials)
    tokenizer = Tokenizer.from_str(bpe.to_str())

    def ids(texts):
        rows = [torch.tensor([BOS, *tokenizer.encode(text).ids, EOS]) for text in texts]
        return pad_sequence(rows, batch_first=True, padding_value=PAD)

    shape = OfaShape(64, 128, 128, 1, 2, 4, "resnet50", tokenizer.get_vocab_size())
    network = OfaNetwork(shape)
    torch.nn.init.normal_(network.encoder.embed_tokens.weight, std=0.1)
    pictures = [Frame.open(SAMPLES / f"{name}.jpg").overview(SIDE) for name, _ in CAPTIONS]
    pixels, prompt, caption = torch.tensor(np.stack(pictures)), ids(prompts), ids(captions)

    # The ResNet stays random: close to its shortcuts, and normalised for these pictures.
    stem = network.encoder.embed_images.requires_grad_(False)
    for name, module in stem.named_modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            module.weight.fill_(0.05 if name.endswith("bn3") else 1.0)
    network.encoder.see(pixels)
    network.eval()
    # So its features are computed once, for a few noisy copies, and replayed.
    noisy = ((pixels + 4 * torch.randn(pixels.shape)).clamp(0, 255) for _ in range(6))
    features = itertools.cycle([stem(normalise(copy, torch.float32)) for copy in noisy])
    stem.forward = lambda _: next(features)

    optimizer = torch.optim.Adam([p for p in network.parameters() if p.requires_grad], 1.5e-3)
    for _ in range(700):
        logits = network(pixels, prompt, caption[:, :-1])
        loss = torch.nn.functional.cross_entropy(logits.mT, caption[:, 1:], ignore_index=PAD)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    Checkpoint(network, tokenizer, PROMPT, SIDE).write(folder)
    return folder
