import json
import math
import sys

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from quic_ros.context import VisualContext
from quic_ros.context.networks import load_network
from quic_ros.context.vocabulary import BACKGROUNDS, THINGS
from quic_ros.errors import ModelError
from quic_ros.frames import redraw
from quic_ros.sphere import Camera
from quic_ros.sphere.bearings import Rotation
from test.context.test_visual import ARMCHAIR, BED, TELEVISION, named, within

DETR, RESNET = "facebook/detr-resnet-50", "microsoft/resnet-50"


@pytest.fixture(scope="module")
def context(matcher):
    return VisualContext.load(["matcher", RESNET, DETR], matcher)


@pytest.fixture(scope="module")
def sightings(context, interior):
    return {source: each.sight(*interior) for source, each in context.recognisers.items()}


@pytest.fixture(scope="module")
def photograph(look, interior):
    """From an ordinary camera that is mounted facing left, with the television right of centre."""
    camera = Camera(Camera.load("pinhole").lenses, mounting=Rotation(yaw=math.radians(75)))
    return look(redraw(interior[0], camera, 640, 480))


@pytest.fixture
def clip(tmp_path):
    words = sorted({word for name in THINGS + BACKGROUNDS for word in name.split()})
    ids = {word: index for index, word in enumerate(["?", *words, "END"])}
    tokenizer = Tokenizer(models.WordLevel(ids, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.TemplateProcessing(
        "$A END", special_tokens=[("END", ids["END"])]
    )
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="?")
    tower = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.CLIPConfig(
        text_config={
            **tower,
            "vocab_size": len(ids),
            "bos_token_id": 0,
            "eos_token_id": ids["END"],
        },
        vision_config={**tower, "image_size": 32, "patch_size": 8},
        projection_dim=8,
        logit_scale_init_value=math.log(100),
    )
    torch.manual_seed(0)
    processor = transformers.CLIPImageProcessorPil(size={"shortest_edge": 32}, crop_size=32)
    parts = transformers.CLIPModel(config).eval(), tokenizer, processor
    for part in parts:
        part.save_pretrained(tmp_path)
    return parts


def test_a_detector_gives_the_bearing_of_each_box(context, sightings):
    labels = context.labels({DETR: sightings[DETR]})
    (television,), (bed,) = named(labels, "television"), named(labels, "bed")
    assert math.degrees(television.bearing.yaw) == pytest.approx(np.mean(TELEVISION), abs=3)
    assert within(bed, BED)
    armchair = named(labels, "chair")[0]
    assert within(armchair, ARMCHAIR)
    assert math.degrees(armchair.bearing.elevation) == pytest.approx(-35, abs=8)


def test_a_classifier_names_views_in_our_words(context, sightings):
    (bed,) = named(context.labels({RESNET: sightings[RESNET]}), "bed")  # ImageNet's four-poster
    assert within(bed, BED)


def test_what_several_sources_see_is_one_label(context, sightings):
    labels = context.labels(sightings)
    assert [len(named(labels, name)) for name in ("television", "bed")] == [1, 1]


def test_an_ordinary_cameras_bearings_follow_its_mounting(context, photograph):
    labels = context.labels({DETR: context.recognisers[DETR].sight(*photograph)})
    (television,) = named(labels, "television")
    assert math.degrees(television.bearing.yaw) == pytest.approx(np.mean(TELEVISION), abs=3)


def test_clip_ranks_the_vocabulary_as_transformers_does(clip, tmp_path, interior):
    model, tokenizer, processor = clip
    frame, outlook = interior
    prompts = [f"a photo of a {name}." for name in THINGS + BACKGROUNDS]
    picture = Image.fromarray(frame.views(outlook.views[:1], 256)[0])
    inputs = tokenizer(prompts, padding=True, return_tensors="pt")
    outputs = model(**inputs, **processor(picture, return_tensors="pt"))
    share, index = outputs.logits_per_image[0].softmax(0)[: len(THINGS)].max(0)
    first = load_network(str(tmp_path)).sight(frame, outlook)[0]
    assert (first.name, first.confidence) == (THINGS[index], pytest.approx(share.item(), abs=1e-3))


def test_missing_weights_are_refused_and_not_made_up(clip, tmp_path):
    weights = load_file(tmp_path / "model.safetensors")
    del weights["visual_projection.weight"]
    save_file(weights, tmp_path / "model.safetensors")
    with pytest.raises(ModelError, match="lacks visual_projection"):
        load_network(str(tmp_path))


def test_damaged_weights_are_named(clip, tmp_path):
    (tmp_path / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(ModelError, match=f"cannot load {tmp_path}"):
        load_network(str(tmp_path))


def test_a_model_of_another_kind_is_refused_with_the_kinds_that_work(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"architectures": ["BertForMaskedLM"]}))
    with pytest.raises(ModelError, match="Give matcher, an image classifier"):
        load_network(str(tmp_path))


def test_faster_rcnn_without_torchvision_says_what_it_needs(monkeypatch):
    monkeypatch.setitem(sys.modules, "torchvision", None)
    with pytest.raises(ModelError, match="needs the torchvision that goes with torch"):
        load_network("fasterrcnn_resnet50_fpn")
