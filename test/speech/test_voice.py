"""The real voice, mostly as `quic say` uses it."""

import sys
import wave

import pytest

from quic_ros.cli.main import main
from quic_ros.speech import Options, Voice
from test.speech import ear

TEXT = "There is a green chair beside the window."


def written(path, *arguments):
    assert main(["say", TEXT, "--out", str(path), *arguments]) == 0
    with wave.open(str(path)) as file:
        assert file.getframerate() == ear.RATE
        return ear.channels(file.readframes(file.getnframes()))


def test_say_writes_the_direction_and_the_text_in_the_right_ear(tmp_path):
    sound = written(tmp_path / "said é.wav", "--yaw", "-90")
    assert ear.says(ear.transcribe(sound), f"On your right, {TEXT}")
    assert ear.leftward(sound) < -10


def test_a_higher_rate_is_shorter_and_no_direction_is_in_the_middle(tmp_path):
    slow, fast = (written(tmp_path / "said.wav", "--rate", rate) for rate in ("0.7", "2"))
    assert fast.shape[1] < 0.7 * slow.shape[1]
    assert ear.leftward(fast) == pytest.approx(0, abs=0.01)


def test_any_text_is_only_text_and_the_voice_outlives_piper():
    with Voice(Options()) as voice:
        assert len(voice.say("[[ 12345 ]]")) > ear.RATE  # a number, and not five phonemes
        for text in ("", "…", "a\0b\n\x01S\ud800", "<break time='99s'/> 沙发 🛋"):
            assert len(voice.say(text)) < 15 * ear.RATE
        voice._piper.kill()
        voice._piper.wait()
        assert len(voice.say("Still here."))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["hello", "--voice", "nobody"], "There is no voice 'nobody'"),
        (["hello", "--rate", "nan"], "rate is nan"),
        (["hello", "--yaw", "inf"], "--yaw is inf"),
        (["?!"], "no word"),
        (["a " * 6000], "the limit is 10000"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(tmp_path, capsys, arguments, cause):
    assert main(["say", *arguments, "--out", str(tmp_path / "said.wav")]) == 1
    assert cause in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_damaged_voice_is_named(tmp_path, capsys):
    for name in ("voice.onnx", "voice.onnx.json"):
        (tmp_path / name).write_text("{}")
    voice = str(tmp_path / "voice.onnx")
    assert main(["say", "hello", "--voice", voice, "--out", str(tmp_path / "said.wav")]) == 1
    assert f"Piper ended with status 1, on {voice}" in capsys.readouterr().err


def test_without_piper_or_aplay_the_message_says_what_to_install(monkeypatch, capsys, tmp_path):
    monkeypatch.setitem(sys.modules, "piper", None)
    assert main(["say", "hello", "--out", str(tmp_path / "said.wav")]) == 1
    assert "pip install piper-tts" in capsys.readouterr().err
    monkeypatch.setenv("PATH", str(tmp_path))
    assert main(["say", "hello"]) == 1
    assert "apt install alsa-utils" in capsys.readouterr().err


@ear.needs_alsa
def test_say_plays_on_a_device_and_names_one_that_is_missing(tmp_path, capsys):
    assert main(["say", TEXT, "--device", ear.file_device(tmp_path / "sound")]) == 0
    assert (tmp_path / "sound").stat().st_size > 4 * ear.RATE
    assert main(["say", TEXT, "--device", "nothing"]) == 1
    assert "Cannot play on the sound device 'nothing'" in capsys.readouterr().err
