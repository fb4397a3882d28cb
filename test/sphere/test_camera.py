import math

import cv2
import numpy as np
import pytest

from quic_ros.errors import CameraError
from quic_ros.sphere import PRESETS, Bearing, Camera

K = np.array([[520.0, 0, 330], [0, 510, 235], [0, 0, 1]])
DISTORTIONS = [
    ("plumb_bob", []),
    ("plumb_bob", [-0.28, 0.07, 0.002, -0.001, 0.01]),
    ("rational_polynomial", [0.5, -0.1, 0.001, 0.002, 0.01, 0.8, -0.05, 0.02]),
    ("equidistant", [-0.02, 0.01, -0.004, 0.001]),
]


def pixel(camera, yaw, elevation, width, height):
    direction = Bearing(math.radians(yaw), math.radians(elevation)).vector
    x, y, _ = max(camera.project(direction, width / height), key=lambda point: point[2])
    return x * width, y * height


# 39° is 0.4 of a 195° circle's radius; 45° is half of a 180° one's.
@pytest.mark.parametrize(
    ("preset", "size", "yaw", "elevation", "expected"),
    [
        ("equirectangular", (360, 180), 90, 30, (90, 60)),
        ("dual_fisheye", (2000, 1000), 39, 0, (300, 500)),
        ("dual_fisheye", (2000, 1000), 180, 39, (1500, 300)),
        ("dual_fisheye", (2000, 1000), 141, 0, (1700, 500)),
        ("gear360", (2000, 1000), -48, 0, (750, 500)),
        # The front is the right half, and stands upright after a quarter turn counter-clockwise.
        ("insta360", (2000, 1000), 0, 39, (1700, 500)),
        ("insta360", (2000, 1000), 39, 0, (1500, 300)),
        ("insta360", (2000, 1000), 180, 39, (300, 500)),
        ("theta_s", (1280, 720), 0, 0, (960, 320)),
        ("theta_s", (1920, 1080), 180, 0, (480, 480)),
        ("fisheye", (1500, 1000), -45, 0, (1000, 500)),
        ("fisheye", (1000, 1500), 0, 45, (500, 500)),
        ("fisheye_up", (1070, 1070), 0, 0, (535, 985)),
        ("fisheye_up", (1070, 1070), 90, 0, (85, 535)),
        ("pinhole", (640, 480), 35, 0, (0, 240)),
        ("pinhole", (480, 640), 0, 35, (240, 0)),
    ],
)
def test_a_preset_lands_a_direction_where_its_layout_says(preset, size, yaw, elevation, expected):
    assert pixel(PRESETS[preset], yaw, elevation, *size) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(("model", "d"), DISTORTIONS)
def test_a_calibrated_lens_agrees_with_opencv_both_ways(model, d):
    camera = Camera.pinhole(640, 480, K, d, model)
    directions, lit = camera.unproject(640, 480)
    assert lit.all()
    directions = directions[::37, ::41].reshape(-1, 3).astype(float)
    expected = np.stack(np.meshgrid(np.arange(0, 640, 41), np.arange(0, 480, 37)), -1)

    optical = (directions[:, [1, 2, 0]] * [-1, -1, 1])[None]
    project = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints
    opencv = project(optical.copy(), np.zeros(3), np.zeros(3), K, np.array(d or [0.0] * 4))[0]
    assert np.allclose(opencv.reshape(expected.shape), expected, atol=0.02)
    [(x, y, _)] = camera.project(directions, 640 / 480)
    assert np.allclose(np.c_[x * 640, y * 480] - 0.5, opencv.reshape(-1, 2), atol=1e-3)


def test_barrel_distortion_does_not_fold_the_sides_back_into_the_picture():
    camera = Camera.pinhole(640, 480, K, [-0.2, 0, 0, 0, 0])
    aside = np.array([Bearing(yaw, 0).vector for yaw in np.radians(np.arange(40, 181))])
    assert not camera.sees(aside, 640 / 480).any()


@pytest.mark.parametrize("preset", ["equirectangular", "dual_fisheye", "gear360", "theta_s"])
def test_a_360_camera_sees_every_direction(preset):
    directions = np.random.default_rng(0).normal(size=(2000, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    assert PRESETS[preset].sees(directions, PRESETS[preset].aspect or 2).all()


@pytest.mark.parametrize(
    ("k", "d", "model", "cause"),
    [
        (np.zeros(9), [], "", "not calibrated"),
        (K * np.nan, [], "plumb_bob", "finite"),
        (K, [0.1], "double_sphere", "double_sphere"),
        (K, [0.1] * 14, "rational_polynomial", "14 coefficients"),
    ],
)
def test_an_unusable_calibration_is_refused_by_its_cause(k, d, model, cause):
    with pytest.raises(CameraError, match=cause):
        Camera.pinhole(640, 480, k, d, model)


def test_an_unknown_preset_is_answered_with_the_known_ones():
    with pytest.raises(CameraError, match=r"insta630.*insta360"):
        Camera.load("insta630")
