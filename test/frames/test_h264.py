from array import array
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import av
import numpy as np
import pytest

from quic_ros.errors import FrameError
from quic_ros.frames import H264Stream, h264, is_video


@pytest.fixture
def film(samples):
    def film(count=25, step=8, settings="bframes=0"):
        """A turning camera's frames, and their packets, with a key frame every 10."""
        frames = [np.roll(samples["city"][::step, ::step], 5 * n, axis=1) for n in range(count)]
        encoder = av.CodecContext.create("libx264", "w")
        encoder.height, encoder.width, _ = frames[0].shape
        encoder.pix_fmt, encoder.time_base = "yuv420p", Fraction(1, 30)
        encoder.options = {"crf": "14", "x264-params": f"keyint=10:scenecut=0:{settings}"}
        packets = []
        for index, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts = index
            packets += encoder.encode(frame)
        return frames, [array("B", bytes(packet)) for packet in packets + encoder.encode(None)]

    return film


@pytest.fixture
def decoded(monkeypatch):
    """Every packet that is given to FFmpeg."""
    packets, packet = [], av.Packet
    monkeypatch.setattr(av, "Packet", lambda data: packets.append(data) or packet(data))
    return packets


def stream_of(packets, stream=None):
    stream = stream or H264Stream()
    for packet in packets:
        stream.push(packet)
    return stream


def which(pixels, frames):
    errors = [np.abs(pixels.astype(int) - frame).mean() for frame in frames]
    assert min(errors) < 4
    return np.argmin(errors)


def test_only_h264_is_video():
    names = ["h264", "H.264", "bgr8; h264 compressed", "jpeg", "rgb8; png compressed bgr8"]
    assert [is_video(name) for name in names] == [True, True, True, False, False]


@pytest.mark.parametrize(
    "settings", ["bframes=0", "bframes=0:slices=3:aud=1", "bframes=0:cabac=0:8x8dct=0:weightp=0"]
)
def test_joining_mid_stream_gives_each_frame_from_the_next_key_frame_on(film, settings):
    frames, packets = film(settings=settings)
    stream = stream_of(packets[3:10])
    with pytest.raises(FrameError, match="key frame"):
        stream.snapshot()()
    for index in range(10, 25):
        stream.push(packets[index])
        assert which(stream.snapshot()(), frames) == index


def test_nothing_is_decoded_until_asked_and_nothing_twice(film, decoded):
    _, packets = film()
    stream = stream_of(packets[:14])
    snapshot = stream.snapshot()
    assert not decoded
    snapshot(), snapshot(), stream_of(packets[14:17], stream).snapshot()()
    assert decoded == [bytes(packet) for packet in packets[10:17]]


def test_a_snapshot_keeps_its_moment_in_any_order_and_thread(film):
    frames, packets = film()
    stream = H264Stream()
    snapshots = [stream_of([packet], stream).snapshot() for packet in packets]
    order = np.random.default_rng(0).permutation(25).tolist()
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda index: which(snapshots[index](), frames), order)) == order


@pytest.mark.parametrize("settings", ["bframes=3:b-adapt=0", "bframes=3:b-adapt=0:open-gop=1"])
def test_reordered_frames_give_the_latest_one(film, settings):
    frames, packets = film(settings=settings)
    assert which(stream_of(packets[3:]).snapshot()(), frames) == 24


def test_parameters_may_come_in_packets_of_their_own(film):
    frames, packets = film(5)
    units = [b"\0\0\1" + unit for unit in bytes(packets[0]).split(b"\0\0\1")[1:]]
    assert which(stream_of(units + packets[1:]).snapshot()(), frames) == 4


def test_a_new_resolution_is_followed(film):
    stream = stream_of(film(5)[1])
    assert stream.snapshot()().shape == (64, 128, 3)
    frames, packets = film(3, step=4)
    assert which(stream_of(packets, stream).snapshot()(), frames) == 2


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda packet: [], "lost"),
        (lambda packet: [b"garbage"], "corrupt"),
        (lambda packet: [b""], "corrupt"),
        (lambda packet: [packet[: len(packet) // 2]], "corrupt"),
    ],
)
def test_damage_is_reported_until_the_next_key_frame(film, damage, cause):
    frames, packets = film()
    stream = stream_of([*packets[:4], *damage(packets[4]), *packets[5:8]])
    with pytest.raises(FrameError, match=cause):
        stream.snapshot()()
    assert which(stream_of(packets[8:12], stream).snapshot()(), frames) == 11


@pytest.mark.parametrize(
    ("limit", "value", "cause"),
    [("MAX_PACKETS", 5, "interval"), ("MAX_BYTES", 999, "interval"), ("_MAX_PIXELS", 99, "larger")],
)
def test_memory_is_bounded(film, monkeypatch, limit, value, cause):
    monkeypatch.setattr(h264, limit, value)
    with pytest.raises(FrameError, match=cause):
        stream_of(film(9)[1]).snapshot()()
