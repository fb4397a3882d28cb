import pytest

from benchmarks import random_weights
from quic_ros.models.source import Source


@pytest.fixture(scope="package")
def tiny(tmp_path_factory):
    """Miniature random models of each family, sharing one cache of exported graphs."""
    folder = tmp_path_factory.mktemp("tiny")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("QUIC_CACHE", str(folder / "cache"))
        yield {
            name: Source.find(str(getattr(random_weights, name)(folder / name, tiny=True)))
            for name in ("ofa", "smolvlm", "siglip")
        }
