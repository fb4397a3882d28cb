import math

import numpy as np
import pytest

from quic_ros.sphere import Bearing, Sector, View


def bearing(yaw, elevation):
    return Bearing(math.radians(yaw), math.radians(elevation))


def test_x_is_forward_y_is_left_and_z_is_up():
    vectors = [bearing(0, 0).vector, bearing(90, 0).vector, bearing(0, 90).vector]
    assert np.allclose(vectors, np.eye(3))
    assert Bearing.of([0, -5, 5]) == bearing(-90, 45)


def test_angles_are_measured_across_the_seam_and_over_the_pole():
    assert bearing(179, 0).angle_to(bearing(-179, 0)) == pytest.approx(math.radians(2))
    assert bearing(0, 80).angle_to(bearing(180, 80)) == pytest.approx(math.radians(20))
    assert bearing(0, 0).angle_to(bearing(180, 0)) == pytest.approx(math.pi)


@pytest.mark.parametrize(
    ("yaw", "elevation", "words"),
    [
        (5, 0, "ahead"),
        (-45, 10, "ahead on the right"),
        (90, -20, "on your left"),
        (270, 0, "on your right"),
        (135, 0, "behind you on the left"),
        (-175, 0, "behind you"),
        (120, 80, "overhead"),
        (90, 45, "high up on your left"),
        (0, -55, "on the ground ahead"),
        (70, -85, "directly below you"),
    ],
)
def test_a_bearing_is_spoken_from_the_robots_side(yaw, elevation, words):
    assert bearing(yaw, elevation).spoken == words


def test_a_sector_reaches_across_the_seam_and_includes_its_edges():
    behind = Sector(math.pi, math.radians(60))
    inside = behind.contains(np.radians([150, 180, -180, -150, 149, -149, 0]))
    assert inside.tolist() == [True] * 4 + [False] * 3


def test_a_views_x_goes_to_the_right_and_its_y_down():
    left = View(math.pi / 2, 0, math.pi / 2)
    rays = left.directions([0, 1, 0], [0, 0, 1])
    assert np.allclose(rays * [[1], [2**0.5], [2**0.5]], [[0, 1, 0], [1, 1, 0], [0, 1, -1]])


def test_the_top_of_a_view_of_the_floor_lies_ahead():
    assert np.allclose(View(0, -math.pi / 2, math.pi / 2).directions(0, -1) * 2**0.5, [1, 0, -1])
