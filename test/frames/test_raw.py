from array import array

import numpy as np
import pytest

from quic_ros.errors import FrameError
from quic_ros.frames import decode_raw


def decode(rows, encoding, padding, big_endian=False, size=(96, 64)):
    rows = rows.reshape(len(rows), -1).copy().view(np.uint8)
    padded = np.pad(rows, ((0, 0), (0, padding)), constant_values=201)
    return decode_raw(array("B", padded.tobytes()), encoding, *size, padded.shape[1], big_endian)


def yuv(picture):
    """BT.601, limited range."""
    matrix = [[65.481, 128.553, 24.966], [-37.797, -74.203, 112], [112, -93.786, -18.214]]
    planes = (picture / 255 @ np.transpose(matrix) + [16, 128, 128]).round().astype(np.uint8)
    return planes.transpose(2, 0, 1)


@pytest.fixture
def blocks(picture):
    """One colour in each 2x2 block, so that halving the colour planes loses nothing."""
    return picture[::2, ::2].repeat(2, axis=0).repeat(2, axis=1)


@pytest.mark.parametrize("padding", [0, 5])
class TestEachEncodingGivesItsSourcePixels:
    @pytest.mark.parametrize(
        ("encoding", "order"),
        [
            ("rgb8", [0, 1, 2]),
            ("bgr8", [2, 1, 0]),
            ("8UC3", [2, 1, 0]),
            ("rgba8", [0, 1, 2, 1]),
            ("bgra8", [2, 1, 0, 1]),
        ],
    )
    def test_in_colour(self, picture, encoding, order, padding):
        assert np.array_equal(decode(picture[..., order], encoding, padding), picture)

    def test_in_grey(self, picture, padding):
        assert np.array_equal(decode(picture[..., 1], "mono8", padding), picture[..., [1, 1, 1]])

    @pytest.mark.parametrize("order", "<>")
    def test_at_16_bits(self, picture, order, padding):
        deep = (picture.astype(int) * 256 + 99).astype(f"{order}u2")
        assert np.array_equal(decode(deep, "rgb16", padding, order == ">"), picture)
        grey = decode(deep[..., 0], "mono16", padding, order == ">")
        assert np.array_equal(grey, picture[..., [0, 0, 0]])

    @pytest.mark.parametrize(
        ("encoding", "order"),
        [("yuv422", "uyvz"), ("uyvy", "uyvz"), ("yuv422_yuy2", "yuzv"), ("yuyv", "yuzv")],
    )
    def test_in_packed_yuv(self, blocks, encoding, order, padding, difference):
        y, u, v = yuv(blocks)
        parts = {"y": y[:, ::2], "z": y[:, 1::2], "u": u[:, ::2], "v": v[:, ::2]}
        packed = np.stack([parts[letter] for letter in order], axis=-1)
        assert difference(decode(packed, encoding, padding), blocks) < 1

    @pytest.mark.parametrize("encoding", ["nv12", "nv21"])
    def test_in_planar_yuv(self, blocks, encoding, padding, difference):
        y, u, v = yuv(blocks)
        colour = np.stack([u, v] if encoding == "nv12" else [v, u], axis=-1)[::2, ::2]
        planes = np.vstack([y, colour.reshape(32, 96)])
        assert difference(decode(planes, encoding, padding), blocks) < 1

    @pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
    @pytest.mark.parametrize(("bits", "scale"), [(8, 1), (16, 257)])
    def test_in_a_mosaic(self, picture, pattern, bits, scale, padding, difference):
        channels = np.tile(np.reshape(["rgb".index(c) for c in pattern], (2, 2)), (32, 48))
        mosaic = np.take_along_axis(picture, channels[..., None], 2).astype(f"<u{bits // 8}")
        assert difference(decode(mosaic * scale, f"bayer_{pattern}{bits}", padding), picture) < 2


def test_a_planar_step_may_count_the_colour_rows():
    data = bytes([235] * 96 * 64 + [128] * 96 * 32)
    assert (decode_raw(data, "nv12", 96, 64, 144, False) == 255).all()


@pytest.mark.parametrize(
    ("length", "encoding", "width", "height", "step", "cause"),
    [
        (95, "rgb8", 8, 4, 24, "96 bytes, but is too short: 95"),
        (128, "rgb8", 8, 4, 24, "too long"),
        (96, "rgb8", 8, 4, 8, "step .* at least 24"),
        (0, "rgb8", 0, 0, 0, "empty"),
        (96, "32FC1", 8, 4, 32, "'32FC1' is not supported"),
        (96, "rgb8", 100_000, 50_000, 300_000, "too large"),
        (56, "yuv422", 7, 4, 14, "even"),
        (32, "nv12", 8, 4, 8, "too short"),
    ],
)
def test_a_malformed_frame_is_refused_by_its_fault(length, encoding, width, height, step, cause):
    with pytest.raises(FrameError, match=cause):
        decode_raw(bytes(length), encoding, width, height, step, False)
