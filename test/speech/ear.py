"""Hearing what was said: an ALSA file device, and Whisper."""

import re
import shutil
from difflib import SequenceMatcher
from functools import cache

import numpy as np
import pytest

RATE = 22050  # the default voice's
needs_alsa = pytest.mark.skipif(
    not shutil.which("aplay"), reason="No aplay. Run: sudo apt install alsa-utils"
)


def file_device(path):
    """Appends, since the device is opened anew for each remark."""
    path.touch()
    return f"file:'|cat >>{path}',raw"


def channels(frames):
    """[left or right, time], within -1..1."""
    return np.frombuffer(frames[: len(frames) // 4 * 4], "<i2").reshape(-1, 2).T / 32768


def leftward(sound):
    """By how many decibels the left ear is louder."""
    left, right = np.mean(sound**2, axis=1)
    return 10 * np.log10(left / right)


def words(text):
    return " ".join(re.findall(r"[\w']+", text.lower()))


@cache
def _whisper():
    from transformers import WhisperForConditionalGeneration, WhisperProcessor

    name = "openai/whisper-base"
    return WhisperProcessor.from_pretrained(name), WhisperForConditionalGeneration.from_pretrained(
        name
    )


def transcribe(sound):
    processor, model = _whisper()
    mono = sound.mean(axis=0)
    count = len(mono) * 16000 // RATE
    resampled = np.fft.irfft(np.fft.rfft(mono), count) * 16000 / RATE
    features = processor(resampled, sampling_rate=16000, return_tensors="pt").input_features
    ids = model.generate(features, language="en", task="transcribe")
    return words(processor.batch_decode(ids, skip_special_tokens=True)[0])


def says(transcript, text):
    """The voice varies and Whisper errs, so one word in five may be missed."""
    wanted = words(text).split()
    blocks = SequenceMatcher(None, wanted, transcript.split()).get_matching_blocks()
    return sum(block.size for block in blocks) >= 0.8 * len(wanted)
