import io
import itertools

import av
import numpy as np
import pytest
from PIL import Image as Picture
from sensor_msgs.msg import CompressedImage, Image

from quic_ros.nodes.demo import SAMPLES
from test.nodes.harness import pixels


def test_pictures_loop_in_order_as_their_own_pixels(bare):
    heard = bare.listen(Image, "image")
    files = [str(SAMPLES / "city.jpg"), str(SAMPLES / "forest.jpg")]
    bare.start("player", {"files": files, "hold": 0.2, "frame_id": "mast"})
    names = {pixels(name).tobytes(): name for name in ("city", "forest")}
    bare.wait(lambda: len([*itertools.groupby(names[bytes(m.data)] for m in heard[:])]) >= 3)
    assert (heard[0].encoding, heard[0].header.frame_id) == ("rgb8", "mast")
    assert (heard[0].height, heard[0].width, 3) == pixels("city").shape
    assert heard[0].header.stamp != heard[1].header.stamp


def test_a_video_keeps_its_speed_at_another_rate_as_jpeg(bare):
    path = bare.folder / "a ramp é.MP4"
    with av.open(str(path), "w", "mp4") as container:
        stream = container.add_stream("mpeg4", 20, width=64, height=32)
        for level in range(0, 200, 10):
            picture = av.VideoFrame.from_ndarray(np.full((32, 64, 3), level, np.uint8), "rgb24")
            container.mux(stream.encode(picture))
        container.mux(stream.encode(None))
    heard = bare.listen(CompressedImage, "image")
    bare.start("player", {"files": str(path), "rate": 10.0, "jpeg": True})
    bare.wait(lambda: len(heard) > 12)
    levels = [np.mean(Picture.open(io.BytesIO(message.data))) for message in heard[:]]
    assert np.median(np.diff(levels)) == pytest.approx(20, abs=2)
    assert min(np.diff(levels)) < -100  # It began again.


@pytest.mark.parametrize("name", ["missing.jpg", "broken.mp4"])
def test_a_file_that_cannot_be_played_ends_the_player_by_name(bare, name):
    (bare.folder / "broken.mp4").write_text("no video")
    with (bare.folder / "log").open("wb") as log:
        player = bare.start("player", {"files": [str(bare.folder / name)]}, log=log)
    assert player.wait(60) == 1
    assert name in bare.log
    assert "Traceback" not in bare.log
