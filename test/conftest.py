import pytest


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("QUIC_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def miniature_ofa(tmp_path_factory):
    from test import miniature

    return miniature.train(tmp_path_factory.mktemp("miniature", numbered=False))


@pytest.fixture(scope="session")
def captioner():
    """The default models, with their real weights."""
    from quic_ros.captioning import Captioner

    return Captioner.load()
