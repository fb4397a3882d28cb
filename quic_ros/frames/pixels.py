"""What every decoder takes and gives, and how large that may be."""

from array import array
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from quic_ros.errors import FrameError

Pixels: TypeAlias = NDArray[np.uint8]
Data: TypeAlias = "bytes | bytearray | memoryview | array[int]"

MAX_SIDE = 16384
MAX_PIXELS = MAX_SIDE * MAX_SIDE // 2


def check_size(width: int, height: int) -> None:
    if min(width, height) <= 0:
        raise FrameError(f"The frame is empty: its size is {width}x{height}.")
    if max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
        raise FrameError(
            f"The frame is too large: {width}x{height}, where the limit is "
            f"{MAX_SIDE}x{MAX_SIDE // 2}. Scale it down."
        )
