import math

import numpy as np
import pytest

from quic_ros.errors import QuicError
from quic_ros.memory import Pose, PoseTrack
from quic_ros.memory.pose import SECOND
from quic_ros.sphere import Bearing
from test.memory.toy import turned


def test_a_pose_between_two_moves_steadily_and_turns_the_short_way():
    track = PoseTrack()
    track.add(2 * SECOND, Pose((4, 0, 0), turned(-150)))
    track.add(1 * SECOND, Pose((0, 0, 0), turned(150)))
    pose = track.at(SECOND + SECOND // 4)
    assert pose.position == pytest.approx((1, 0, 0))
    assert math.degrees(pose.yaw) == pytest.approx(165)


def test_a_track_does_not_guess_across_a_gap_or_beyond_its_ends():
    track = PoseTrack()
    assert track.at(0) is None
    for second in (10, 20):
        track.add(second * SECOND, Pose((second, 0, 0)))
    assert [track.at(second * SECOND) for second in (9, 15, 21)] == [None] * 3
    assert track.at(20 * SECOND + SECOND // 20).position == (20, 0, 0)


def test_a_track_keeps_only_its_span_and_its_run():
    track = PoseTrack(seconds=5)
    for second in range(10):
        track.add(second * SECOND, Pose((second, 0, 0), run="a"))
    assert track.at(2 * SECOND) is None
    assert track.at(6 * SECOND).position == pytest.approx((6, 0, 0))
    track.add(10 * SECOND, Pose((0, 0, 0), run="b"))
    assert track.at(9 * SECOND + SECOND // 2) is None


def test_the_goal_is_level_and_faces_the_thing_even_from_an_upside_down_body():
    left = Bearing(math.radians(30), 0.4)
    assert math.degrees(Pose((1, 2, 0), turned(100)).facing(left).yaw) == pytest.approx(130)
    goal = Pose((1, 2, 0), (1, 0, 0, 0), "odom").facing(left)
    assert goal.orientation == pytest.approx(turned(-30))
    assert (goal.position, goal.frame) == ((1, 2, 0), "odom")


def test_chained_poses_move_a_point_as_each_does_in_turn():
    random = np.random.default_rng(0)
    for _ in range(20):
        outer, inner = (Pose(random.normal(size=3), random.normal(size=4)) for _ in range(2))
        point, both = random.normal(size=3), outer.then(inner)
        expected = outer.position + outer.rotate(inner.position + inner.rotate(point))
        assert both.position + both.rotate(point) == pytest.approx(expected)


@pytest.mark.parametrize("parts", [((0, 0, math.nan),), ((0, 0, 0), (0, 0, 0, 0)), ((0, 0),)])
def test_an_impossible_pose_is_refused(parts):
    with pytest.raises(QuicError, match="A pose needs"):
        Pose(*parts)
