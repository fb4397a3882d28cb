import json

import pytest
from PIL import Image

from quic_ros.cli.main import main
from test.miniature import CAPTIONS, SAMPLES

CITY, FOREST = (str(SAMPLES / f"{name}.jpg") for name in ("city", "forest"))


@pytest.fixture
def paper(miniature_ofa):
    return ["--model", str(miniature_ofa), "--method", "paper"]


def test_json_is_one_object_a_line_and_a_bad_file_costs_only_itself(paper, capsys, tmp_path):
    (tmp_path / "bad.jpg").write_text("not a picture")
    status = main(
        ["describe", CITY, str(tmp_path / "bad.jpg"), FOREST, "-q", "Weather", "--json", *paper]
    )
    out, err = capsys.readouterr()
    nulls = {"confidence": None, "yaw": None, "elevation": None, "regions": []}
    assert list(map(json.loads, out.splitlines())) == [
        {
            "image": image,
            "query": "Weather",
            "text": CAPTIONS[name, "Weather"],
            "found": True,
            **nulls,
        }
        for image, name in ((CITY, "city"), (FOREST, "forest"))
    ]
    assert status == 1
    assert "bad.jpg" in err


def test_a_plot_is_written_but_never_over_its_picture(paper, capsys, tmp_path):
    plot = str(tmp_path / "plot.png")
    assert main(["describe", CITY, "-q", "Weather", "--plot", plot, *paper]) == 0
    assert Image.open(plot).width == 1536
    assert main(["describe", plot, "--plot", plot, *paper]) == 1
    assert "would overwrite" in capsys.readouterr().err


def test_an_export_answers_like_its_checkpoint(paper, capsys, tmp_path):
    assert main(["compile", "--export", str(tmp_path), *paper]) == 0
    assert (
        main(["describe", CITY, "-q", "Weather", *paper, "--model", str(tmp_path / "model")]) == 0
    )
    assert capsys.readouterr().out.endswith(f"Weather: {CAPTIONS['city', 'Weather']}\n")


def test_calibrating_gives_a_file_that_describe_uses(miniature_ofa, capsys, tmp_path):
    absent = ["bus", "piano", "giraffe", "Trains", "Sea", "tent"]
    rows = [
        {
            "image": str(SAMPLES / "interior.jpg"),
            "objects": ["bed", "chair", "tv", "desk", "curtain", "door"],
        },
        {"image": CITY, "objects": ["crane", "skyscraper", "Building", "road marking"]},
    ]
    (tmp_path / "l.jsonl").write_text(
        "\n".join(json.dumps(row | {"absent": absent}) for row in rows)
    )
    model, fitted = ["--model", str(miniature_ofa)], str(tmp_path / "fit.json")
    assert main(["calibrate", str(tmp_path / "l.jsonl"), "--out", fitted, *model]) == 0
    capsys.readouterr()
    main(
        ["describe", FOREST, "-q", "tree", "-q", "sofa", "--json", "--calibration", fitted, *model]
    )
    tree, sofa = map(json.loads, capsys.readouterr().out.splitlines())
    assert (tree["found"], sofa["found"]) == (True, False)
