"""Most scenes here are coloured by direction, so that each pixel says where it was read."""

import math
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from quic_ros.errors import FrameError
from quic_ros.frames import Frame, redraw
from quic_ros.sphere import PRESETS, Bearing, Camera, Sector, View
from quic_ros.sphere.bearings import Rotation
from quic_ros.sphere.camera import Patch

SPHERE = PRESETS["equirectangular"]
BODY = (Patch(Sector(0, math.tau), -math.pi / 2, -math.pi / 4), Patch(Sector(math.pi, 0.4), -2, 2))


def colour(directions):
    return (128 + 120 * np.asarray(directions)).round().astype(np.uint8)


def globe(width=512):
    yaw, up = np.meshgrid(
        math.pi - (np.arange(width) + 0.5) * math.tau / width,
        math.pi / 2 - (np.arange(width // 2) + 0.5) * math.tau / width,
    )
    return colour(np.dstack([np.cos(up) * np.cos(yaw), np.cos(up) * np.sin(yaw), np.sin(up)]))


def circle(forward, left, size=256):
    """An upright equidistant circle of 195°."""
    right, down = np.meshgrid(*[(np.arange(size) + 0.5) * 2 / size - 1] * 2)
    radius = np.hypot(right, down)[..., None]
    aside = -(right[..., None] * left + down[..., None] * [0, 0, 1]) / radius
    angle = radius * math.radians(97.5)
    return colour(np.cos(angle) * forward + np.sin(angle) * aside) * (radius < 1)


FRONT, BACK = circle([1, 0, 0], [0, 1, 0]), circle([-1, 0, 0], [0, -1, 0])
UPSIDE_DOWN = Rotation(roll=math.pi)
FRAMES = {
    "equirectangular": Frame(globe()),
    "odd size": Frame(globe(1022)),
    "upside down": Frame(globe()[::-1, ::-1], replace(SPHERE, mounting=UPSIDE_DOWN)),
    "facing left": Frame(
        np.roll(globe(), 128, axis=1), replace(SPHERE, mounting=Rotation(yaw=math.pi / 2))
    ),
    "dual_fisheye": Frame(np.hstack([FRONT, BACK]), "dual_fisheye"),
    "insta360": Frame(np.hstack([np.rot90(BACK), np.rot90(FRONT, -1)]), "insta360"),
    "tilted": redraw(Frame(globe()), replace(SPHERE, mounting=Rotation(0.3, -0.7, 2)), 512, 256),
}


def grid(view, size):
    return view.directions(*np.meshgrid(*[(np.arange(size) + 0.5) * 2 / size - 1] * 2))


def worst(a, b):
    return np.abs(a.astype(int) - b).max()


@pytest.mark.parametrize("name", FRAMES)
@pytest.mark.parametrize(("size", "tolerance"), [(37, 8), (224, 4)])
def test_a_view_shows_its_own_directions_at_seams_and_poles_too(name, size, tolerance):
    random = np.random.default_rng(0).uniform((-7, -1.5, 0.5), (7, 1.5, 2), (12, 3))
    edges = [(math.pi, 0, 1), (math.pi / 2, 0, 1), (1, math.pi / 2, 1), (-2, -math.pi / 2, 0.4)]
    views = [View(*angles) for angles in [*random, *edges]]
    expected = [colour(grid(view, size)) for view in views]
    assert worst(FRAMES[name].views(views, size), expected) <= tolerance


@pytest.mark.parametrize("name", FRAMES)
def test_a_panorama_has_the_asked_yaw_at_its_centre(name):
    assert worst(FRAMES[name].panorama(256, 128, math.pi / 2), np.roll(globe(256), 64, 1)) <= 3
    assert worst(FRAMES[name].overview(65, -2)[32, 32], colour(Bearing(-2, 0).vector)) <= 4


@pytest.mark.parametrize("camera", ["equirectangular", "dual_fisheye"])
def test_a_spot_is_placed_to_a_fraction_of_a_pixel(camera):
    pixels = np.zeros((1024, 2048, 3), np.uint8)
    pixels[504:520, 696:712] = 255
    degrees = 180 - 704 * 360 / 2048 if camera == "equirectangular" else -192 * 195 / 1024
    view = View(math.radians(degrees) + 0.3, 0, math.pi / 2)
    weights = Frame(pixels, camera).views([view], 224)[0, ..., 0]
    centre = [np.average(np.arange(224) + 0.5, weights=weights.sum(axis)) for axis in (0, 1)]
    assert centre == pytest.approx([112 * (1 + math.tan(0.3)), 112], abs=0.15)


@pytest.mark.parametrize("camera", ["equirectangular", "dual_fisheye"])
def test_detail_finer_than_a_view_is_averaged_and_not_aliased(camera):
    stripes = np.zeros((1920, 3840, 3), np.uint8)
    stripes[:, ::4] = 200
    assert worst(Frame(stripes, camera).views([View(0.2, 0.1, 1.4)], 224), 50) <= 2


def test_the_overview_of_a_plain_panorama_is_its_bicubic_resize(samples):
    expected = Image.fromarray(samples["city"]).resize((96, 96), Image.Resampling.BICUBIC)
    assert np.array_equal(Frame(samples["city"]).overview(96), expected)


@pytest.mark.parametrize(
    ("camera", "size"),
    [
        (replace(SPHERE, mask=BODY), (512, 256)),
        (replace(PRESETS["theta_s"], mask=BODY, mounting=UPSIDE_DOWN), (640, 360)),
        (PRESETS["fisheye"], (400, 300)),
        (PRESETS["fisheye_up"], (300, 300)),
        (Camera.pinhole(320, 240, [250, 0, 160, 0, 250, 120, 0, 0, 1], [-0.2, 0.05]), (320, 240)),
    ],
)
def test_views_are_black_just_where_the_frame_sees_nothing(camera, size):
    frame = redraw(Frame(globe()), camera, *size)
    views = [View(0.5, -0.5, 1.5), View(math.pi, 0, 1.5), View(-1.4, 0.3, 1)]
    directions = np.array([grid(view, 128) for view in views])
    seen = frame.sees(directions)
    assert 0.05 < seen.mean() < 0.95
    errors = np.abs(frame.views(views, 128).astype(int) - colour(directions) * seen[..., None])
    assert (errors.max(axis=-1) > 3).mean() < 0.02  # the pixels along the edges


@pytest.mark.parametrize(
    "camera",
    [
        PRESETS["fisheye"],
        PRESETS["fisheye_up"],
        replace(PRESETS["fisheye"], mounting=Rotation(yaw=3)),
        replace(SPHERE, mask=BODY),
    ],
)
def test_the_overview_is_cropped_to_what_is_seen(camera):
    overview = redraw(Frame(globe()), camera, 512, 256).overview(64, yaw=2)
    assert (overview.max(axis=-1) > 60).mean() > 0.95


@pytest.mark.parametrize("turns", range(4))
def test_a_pinholes_overview_is_its_own_picture_upright(picture, turns):
    square = picture[:, :64]
    camera = replace(PRESETS["pinhole"], mounting=Rotation(roll=turns * math.pi / 2))
    frame = Frame(np.rot90(square, turns), camera)
    assert np.array_equal(frame.overview(64, yaw=1), square)
    assert worst(frame.views([View(0, 0, math.radians(70))], 64)[0], square) <= 2


def test_redrawing_gives_what_the_other_camera_would_take():
    expected = FRAMES["insta360"].pixels
    drawn = redraw(Frame(globe()), "insta360", 512, 256).pixels
    assert (np.abs(drawn.astype(int) - expected) > 2).mean() < 0.001


@pytest.mark.parametrize(
    "pixels", [np.zeros((4, 8, 3)), np.zeros((4, 8), np.uint8), np.zeros((0, 8, 3), np.uint8)]
)
def test_other_arrays_than_rgb_bytes_are_refused(pixels):
    with pytest.raises(FrameError, match=r"RGB uint8|empty"):
        Frame(pixels)
