import io
import struct
import zlib
from array import array

import cv2
import numpy as np
import pytest
from PIL import Image

from quic_ros.errors import FrameError
from quic_ros.frames import Frame, decode_compressed


def encoded(pixels, suffix):
    """As compressed_image_transport does it: colour goes to OpenCV as BGR."""
    return cv2.imencode(suffix, pixels[..., ::-1] if pixels.ndim == 3 else pixels)[1].tobytes()


@pytest.mark.parametrize(
    "name",
    [
        *("jpeg", "jpg", "JPEG", "mjpeg", "image/jpeg", "", "png"),
        "rgb8; jpeg compressed bgr8",
        "bgr8; jpeg compressed bgr8",
        "rgb8; jpeg compressed rgb8",
        "bgra8; jpeg compressed ",
        "rgb8; png compressed bgr8",
    ],
)
def test_every_format_string_gives_true_colours(picture, name, difference):
    data = array("B", encoded(picture, ".png" if "png" in name else ".jpg"))
    assert difference(decode_compressed(data, name), picture) < 2.5


def test_16_bits_are_scaled_and_not_clipped(picture):
    deep = picture.astype(np.uint16) * 257
    colour = decode_compressed(encoded(deep, ".png"), "rgb16; png compressed bgr16")
    grey = decode_compressed(encoded(deep[..., 0], ".png"), "mono16; png compressed ")
    assert np.array_equal(colour, picture)
    assert np.array_equal(grey, picture[..., [0, 0, 0]])


def test_a_compressed_mosaic_gets_its_colours():
    mosaic = np.tile(np.uint8([[200, 100], [100, 30]]), (8, 8))
    pixels = decode_compressed(encoded(mosaic, ".png"), "bayer_rggb8; png compressed ")
    assert (pixels == [200, 100, 30]).all()


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        ("café du matin.JPG", "RGB"),
        ("print.jpeg", "CMYK"),
        ("grey.jpg", "L"),
        ("alpha.PNG", "RGBA"),
        ("grey alpha.png", "LA"),
        ("全景 [1].webp", "RGB"),
        ("scan.tif", "RGB"),
        ("old.bmp", "RGB"),
    ],
)
def test_files_open_as_people_save_them(tmp_path, picture, name, mode, difference):
    Image.fromarray(picture).convert(mode).save(tmp_path / name, quality=95)
    grey = (picture @ [0.299, 0.587, 0.114])[..., None].repeat(3, axis=2)
    assert difference(Frame.open(tmp_path / name).pixels, grey if "L" in mode else picture) < 3


@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_exif_rotation_is_undone(tmp_path, picture, orientation, turns, difference):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(np.rot90(picture, turns)).save(tmp_path / "a.jpg", exif=exif, quality=95)
    assert difference(Frame.open(tmp_path / "a.jpg").pixels, picture) < 3


def png_that_claims(width, height):
    data = encoded(np.zeros((8, 8), np.uint8), ".png")
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


@pytest.mark.parametrize("size", [(16385, 100), (13000, 13000), (100_000, 50_000)])
def test_an_oversized_picture_is_refused_from_its_header(size):
    with pytest.raises(FrameError, match=r"too large.*16384x8192"):
        decode_compressed(png_that_claims(*size), "png")


@pytest.mark.filterwarnings("error")
def test_16k_is_within_the_limit():
    with pytest.raises(FrameError, match="corrupt or cut short"):
        decode_compressed(png_that_claims(16384, 8192), "png")


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp"])
@pytest.mark.parametrize("part", [0, 0.02, 0.5, 0.9])
def test_a_picture_that_is_cut_short_is_refused(picture, suffix, part):
    data = encoded(picture, suffix)
    with pytest.raises(FrameError, match="corrupt"):
        decode_compressed(data[: int(part * len(data))], suffix[1:])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_damaged_bytes_give_pixels_or_a_frame_error(picture, kind):
    file, exif, random = io.BytesIO(), Image.Exif(), np.random.default_rng(0)
    exif.update({0x0112: 6, 0x010F: "maker", 0x011A: 72.0})
    Image.fromarray(picture).save(file, kind, exif=exif)
    outcomes = set()
    for _ in range(150):
        data = np.frombuffer(file.getvalue(), np.uint8).copy()
        data[random.integers(200, size=2)] = random.integers(256, size=2)
        try:
            outcomes.add(decode_compressed(data.tobytes(), kind).shape[2:])
        except FrameError:
            outcomes.add("refused")
    assert outcomes <= {(3,), "refused"}
    assert "refused" in outcomes


def test_depth_and_missing_files_are_named(tmp_path):
    with pytest.raises(FrameError, match="depth"):
        decode_compressed(b"", "16UC1; compressedDepth png")
    with pytest.raises(FrameError, match=r"gone\.jpg: No such file"):
        Frame.open(tmp_path / "gone.jpg")
