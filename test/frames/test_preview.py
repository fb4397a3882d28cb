import argparse

import numpy as np
import pytest
from PIL import Image

from quic_ros.cli import preview
from quic_ros.errors import QuicError
from quic_ros.frames import Frame, redraw


@pytest.fixture
def run(tmp_path, samples):
    frame = redraw(Frame(samples["interior"]), "insta360", 1024, 512)
    Image.fromarray(frame.pixels).save(tmp_path / "frame.png")

    def run(out, *options):
        parser = argparse.ArgumentParser()
        preview.configure(parser)
        paths = [str(tmp_path / "frame.png"), "--out", str(tmp_path / out)]
        assert preview.run(parser.parse_args([*paths, *options])) == 0
        return Image.open(tmp_path / out)

    return run


def test_the_preview_of_a_fisheye_frame_is_the_upright_scene(run, samples, difference, capsys):
    panorama = run("out.png", "--camera", "insta360").crop((0, 0, 1440, 720)).resize((1024, 512))
    assert difference(np.array(panorama), samples["interior"]) < 6
    assert capsys.readouterr().err == ""


def test_a_wrong_setting_is_drawn_all_the_same_and_named(run, capsys):
    assert run("out.jpg").size == (1440, 960)
    assert "two fisheye circles" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("out", "cause"),
    [("frame.png", "overwrite"), ("no/out.png", "Cannot write"), ("out.xyz", "Cannot write")],
)
def test_a_bad_destination_is_refused(run, out, cause):
    with pytest.raises(QuicError, match=cause):
        run(out)
