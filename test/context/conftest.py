from pathlib import Path

import pytest

import quic_ros
from quic_ros.captioning import Options
from quic_ros.context.outlook import Outlook, anchor
from quic_ros.frames import Frame
from quic_ros.models.loading import load_matcher
from quic_ros.models.source import Source
from quic_ros.runtime import choose


@pytest.fixture(scope="package")
def matcher():
    return load_matcher(Source.find(Options().matcher), choose("cpu"))


@pytest.fixture(scope="package")
def look(matcher):
    return lambda frame: (frame, Outlook(frame, matcher, anchor(frame)))


@pytest.fixture(scope="package")
def samples():
    return Path(quic_ros.__file__).with_name("samples")


@pytest.fixture(scope="package")
def interior(look, samples):
    return look(Frame.open(samples / "interior.jpg"))
