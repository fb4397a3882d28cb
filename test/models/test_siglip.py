import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

from quic_ros.captioning import Options
from quic_ros.frames import Frame
from quic_ros.models.source import Source
from quic_ros.sphere import View
from test.miniature import SAMPLES


@torch.no_grad()
def test_the_compiled_matcher_gives_the_vectors_of_transformers(captioner):
    folder = Source.find(Options().matcher).path
    reference = AutoModel.from_pretrained(folder, dtype=torch.float32)
    views = Frame.open(SAMPLES / "interior.jpg").views([View(0, 0, 1), View(-2, -0.3, 1.3)], 224)
    phrases = ["a green armchair", "a bed", "une télévision"]
    tokens = AutoTokenizer.from_pretrained(folder)(
        phrases, padding="max_length", max_length=64, return_tensors="pt"
    )
    pixels = torch.tensor(views).permute(0, 3, 1, 2) / 127.5 - 1
    expected = reference(input_ids=tokens.input_ids, pixel_values=pixels)

    matcher = captioner.checker.matcher
    for ours, theirs in (
        (matcher.embed_pictures(views)[0], expected.image_embeds),
        (matcher.embed_phrases(phrases), expected.text_embeds),
    ):
        assert np.sum(ours * theirs.numpy(), axis=1).min() > 0.998
