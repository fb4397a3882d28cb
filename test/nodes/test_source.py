"""Cameras as their drivers publish them, and as they fail."""

import io
import math
from array import array

import av
import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from PIL import Image as Picture
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import String

from quic_ros.frames import Frame, redraw
from quic_ros.msg import Caption
from test.miniature import CAPTIONS
from test.nodes.harness import Camera, packed, pixels, raw

CAMERAS = ["main", "other", "unheard", "mistyped", "lossy", "video", "fish", "plain"]
PARAMETERS = {
    "cameras": CAMERAS,
    "stale_after": 1.5,
    "use_sim_time": True,  # and no /clock: nothing may wait for ROS time
    "main.image": "image",
    "fish.camera": "dual_fisheye",
    "plain.camera": "pinhole",
    "plain.image": "plain/image_raw/compressed",
}


def furniture(sample):
    return CAPTIONS[sample, "Furniture"]


def test_with_no_publisher_the_answer_log_and_diagnostics_name_the_topics_that_exist(robot):
    with Camera(robot, None, "theta/image_raw", Image):
        advice = f"Try image:={robot.namespace}/theta/image_raw."
        status = robot.diagnosis("camera unheard", advice)
        [caption] = robot.describe("Furniture", camera="unheard")
    assert (caption.status, status.level) == (Caption.NO_FRAME, DiagnosticStatus.ERROR)
    assert f"{robot.namespace}/unheard/image yet, and nothing publishes it" in caption.reason
    assert caption.reason == status.message
    assert status.message in robot.log


def test_a_topic_of_another_type_is_named_as_the_cause(robot):
    with Camera(robot, String(data="no picture"), "mistyped/image"):
        robot.diagnosis("camera mistyped", "its type is std_msgs/msg/String")
        assert robot.describe("Furniture", camera="mistyped")[0].status == Caption.NO_FRAME


def test_a_best_effort_publisher_that_delivers_nothing_points_to_the_transport(robot):
    with Camera(robot, None, "lossy/image", Image, qos_profile_sensor_data):
        assert "fastdds.xml" in robot.diagnosis("camera lossy", "lost in transport").message


def test_a_camera_may_restart_with_another_type_or_qos(robot):
    small = np.ascontiguousarray(pixels("forest")[::4, ::4])
    for sample, message, qos in [
        ("interior", raw("interior", "reliable raw"), 1),
        ("city", packed("city", "jpeg", "best-effort jpeg"), qos_profile_sensor_data),
        ("courtyard", packed("courtyard", "png", "reliable png"), 1),
        ("forest", raw(small, "best-effort raw"), qos_profile_sensor_data),
    ]:
        with Camera(robot, message, qos=qos):
            assert robot.about(message.header.frame_id).text == furniture(sample)
            assert robot.figures("camera main")["reliable"] == str(qos == 1)


def test_a_latched_picture_from_before_the_subscription_arrives(robot):
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    with Camera(robot, None, kind=Image, qos=latched) as camera:
        camera.publisher.publish(raw("city", "latched"))
        assert robot.about("latched").text == furniture("city")


@pytest.mark.parametrize("stamp", [0, 2_000_000_000])
def test_a_query_after_the_camera_died_reports_a_stale_frame_whatever_its_stamp(robot, stamp):
    message = raw("interior", f"at {stamp}")
    message.header.stamp.sec = stamp
    with Camera(robot, message):
        assert robot.about(f"at {stamp}").status == Caption.OK
    stale = robot.answer(until=lambda caption: caption.status != Caption.OK)
    assert (stale.status, stale.text, stale.header) == (Caption.STALE_FRAME, "", message.header)
    assert "for over 1.5 s" in stale.reason
    assert robot.diagnosis("camera main", "for over 1.5 s").level == DiagnosticStatus.ERROR


def cut_jpeg():
    message = packed("interior")
    message.data = message.data[:5000]
    return message


def giant_png():
    """A few kilobytes that claim 20000x20000 pixels."""
    file = io.BytesIO()
    Picture.new("1", (20000, 20000)).save(file, "png")
    return CompressedImage(format="png", data=array("B", file.getvalue()))


BAD_FRAMES = {
    "short data": (lambda: raw("interior", data=array("B", bytes(100))), "100"),
    "wrong step": (lambda: raw("interior", step=7), "step"),
    "zero size": (lambda: Image(encoding="rgb8"), "empty"),
    "unknown encoding": (lambda: raw("interior", encoding="32FC1"), "32FC1"),
    "oversized": (lambda: raw("interior", width=2**31, height=2**31), "too large"),
    "black": (lambda: raw(np.zeros((256, 512, 3), np.uint8)), "black"),
    "corrupt jpeg": (cut_jpeg, "corrupt"),
    "oversized png": (giant_png, "too large"),
}


@pytest.mark.parametrize("fault", BAD_FRAMES)
def test_a_bad_frame_is_refused_by_name_and_the_next_good_one_works(robot, fault):
    make, cause = BAD_FRAMES[fault]
    bad = make()
    bad.header.frame_id = fault
    with Camera(robot, bad) as camera:
        refused = robot.about(fault)
        assert (refused.status, refused.found, refused.text) == (Caption.BAD_FRAME, False, "")
        assert cause in refused.reason
        camera.message = raw("city") if isinstance(bad, Image) else packed("city")
        assert robot.about("").text == furniture("city")


def test_a_frame_that_does_not_fit_the_lenses_names_the_setting_in_diagnostics(robot):
    circles = redraw(Frame(pixels("courtyard")), "dual_fisheye", 1024, 512).pixels
    with Camera(robot, raw(circles, "circles")), Camera(robot, raw(circles), "fish/image"):
        assert robot.about("circles").status == Caption.BAD_FRAME
        assert robot.diagnosis("camera main", "dual_fisheye").level == DiagnosticStatus.ERROR
        assert robot.answer(camera="fish").text == furniture("courtyard")


def test_cameras_are_chosen_by_name_and_share_one_model(robot):
    with Camera(robot, raw("interior", "one")), Camera(robot, packed("forest"), "other/image"):
        first, second = robot.about("one"), robot.answer(camera="other")
    assert (first.camera, first.text) == ("main", furniture("interior"))
    assert (second.camera, second.text) == ("other", furniture("forest"))
    assert robot.events("load") == 1


def h264(samples):
    encoder = av.CodecContext.create("libx264", "w")
    encoder.height, encoder.width, _ = pixels("city").shape
    encoder.pix_fmt, encoder.framerate = "yuv420p", 30
    encoder.options = {"preset": "ultrafast", "tune": "zerolatency", "crf": "12", "g": "10"}
    for number, sample in enumerate(samples):
        [packet] = encoder.encode(av.VideoFrame.from_ndarray(pixels(sample), format="rgb24"))
        message = CompressedImage(format="h264", data=array("B", bytes(packet)))
        message.header.frame_id = str(number)
        yield message


def test_h264_joined_mid_stream_is_described_from_its_next_key_frame_on(robot):
    packets = list(h264(["interior"] * 14 + ["city"] * 4))
    with Camera(robot, None, "video/image", CompressedImage, 30) as camera:
        camera.message = packets[4]
        early = robot.about("4", camera="video")
        camera.message = None
        assert early.status == Caption.BAD_FRAME
        assert "key frame" in early.reason
        for packet in packets[5:14]:
            camera.publisher.publish(packet)
        assert robot.about("13", camera="video").text == furniture("interior")
        for packet in packets[14:]:
            camera.publisher.publish(packet)
        assert robot.about("17", camera="video").text == furniture("city")


def test_a_pinhole_camera_takes_its_lens_from_camera_info(robot):
    height, width, _ = pixels("city").shape
    focal = width / 2 / math.tan(math.radians(45))
    k = [focal, 0.0, width / 2, 0.0, focal, height / 2, 0.0, 0.0, 1.0]
    info = CameraInfo(width=width, height=height, k=k, distortion_model="plumb_bob")
    with (
        Camera(robot, packed("city"), "plain/image_raw/compressed"),
        Camera(robot, CameraInfo(), "plain/camera_info") as calibration,
    ):
        assert robot.diagnosis("camera plain", "No calibrated").level == DiagnosticStatus.WARN
        calibration.message = info
        assert robot.diagnosis("camera plain", "Frames arrive").level == DiagnosticStatus.OK
        info.distortion_model = "unheard_of"
        refused = robot.answer(camera="plain", until=lambda caption: "unheard_of" in caption.reason)
        assert refused.status == Caption.BAD_FRAME
