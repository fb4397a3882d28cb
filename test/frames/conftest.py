from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import quic_ros


@pytest.fixture(scope="session")
def samples():
    """The shipped panoramas' pixels, by name."""
    paths = sorted((Path(quic_ros.__file__).parent / "samples").glob("*.jpg"))
    return {path.stem: np.array(Image.open(path)) for path in paths}


@pytest.fixture
def picture(samples):
    """96x64, smooth, and with red far from blue."""
    return np.array(Image.fromarray(samples["courtyard"]).resize((24, 16)).resize((96, 64)))


@pytest.fixture(scope="session")
def difference():
    def mean_difference(a, b):
        assert a.shape == b.shape
        return np.abs(a.astype(float) - b).mean()

    return mean_difference
