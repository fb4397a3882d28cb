from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from quic_ros.errors import FrameError
from quic_ros.frames import Frame, redraw
from quic_ros.sphere import PRESETS
from quic_ros.sphere.bearings import Rotation

SIZES = {
    "equirectangular": (512, 256),
    "dual_fisheye": (512, 256),
    "insta360": (512, 256),
    "theta_s": (640, 360),
    "fisheye": (400, 300),
    "fisheye_up": (300, 300),
    "pinhole": (400, 300),
}


@pytest.fixture(params=["interior", "city", "courtyard", "forest"])
def scene(samples, request):
    return Frame(samples[request.param])


def refusal(pixels, camera="equirectangular"):
    try:
        Frame(pixels, camera).check()
    except FrameError as error:
        return str(error)
    return ""


@pytest.mark.parametrize("camera", SIZES)
def test_each_camera_accepts_its_own_frames_by_day_and_by_night(scene, camera):
    pixels = redraw(scene, camera, *SIZES[camera]).pixels
    assert refusal(pixels, camera) == refusal(pixels // 6, camera) == ""


def test_a_panorama_passes_when_turned_tilted_patched_or_stretched(scene):
    random = np.random.default_rng(0)
    for _ in range(5):
        camera = replace(PRESETS["equirectangular"], mounting=Rotation(*random.uniform(-3, 3, 3)))
        pixels = redraw(scene, camera, 512, 256).pixels
        assert refusal(pixels) == ""
        pixels[: random.integers(60)] = pixels[-random.integers(1, 80) :] = 0
        assert refusal(pixels) == ""
    assert refusal(np.array(Image.fromarray(scene.pixels).resize((640, 360)))) == ""


@pytest.mark.parametrize(
    ("real", "given"),
    [
        *[(real, "equirectangular") for real in SIZES if real != "equirectangular"],
        *[("equirectangular", given) for given in SIZES if given != "equirectangular"],
        ("theta_s", "dual_fisheye"),
        ("dual_fisheye", "fisheye"),
        ("fisheye", "pinhole"),
        ("pinhole", "fisheye"),
    ],
)
def test_a_wrong_setting_is_named_with_the_right_one(scene, real, given):
    message = refusal(redraw(scene, real, *SIZES[real]).pixels, given)
    assert f"The camera setting is {given}," in message
    assert real in message.partition("Set camera to")[2]


def test_a_photograph_is_no_panorama_even_at_two_to_one(scene):
    assert "photograph" in refusal(redraw(scene, "pinhole", 512, 256).pixels)


def test_a_calibration_refuses_frames_of_another_shape(picture):
    assert "1.78 times as wide" in refusal(picture, replace(PRESETS["pinhole"], aspect=16 / 9))


@pytest.mark.parametrize("camera", SIZES)
def test_a_capped_or_covered_camera_is_reported(camera):
    width, height = SIZES[camera]
    noise = np.random.default_rng(0).integers(6, size=(4 * height, 4 * width, 3), dtype=np.uint8)
    assert "black" in refusal(noise, camera)
    hand = np.linspace((40, 5, 5), (150, 40, 30), 4 * width).astype(np.uint8)
    assert "covered" in refusal(hand + noise, camera)


def test_one_capped_lens_of_two_is_reported(scene):
    pixels = redraw(scene, "dual_fisheye", 512, 256).pixels
    pixels[:, 256:] = 2
    assert "Lens 2" in refusal(pixels, "dual_fisheye")
