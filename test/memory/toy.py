"""A model that sees only colours, and rooms painted for it, so that answers are known."""

import math
from dataclasses import replace

import numpy as np
from PIL import Image

from quic_ros.context.outlook import Outlook
from quic_ros.frames import Frame
from quic_ros.memory import Identity, Keyframe, Matcher
from quic_ros.memory.pose import SECOND
from quic_ros.models.siglip import CELLS

COLOURS = {
    "grey": (128, 128, 128),
    "red": (255, 0, 0),
    "green": (0, 255, 0),
    "blue": (0, 0, 255),
    "yellow": (255, 255, 0),
    "cyan": (0, 255, 255),
    "pink": (255, 0, 255),
    "black": (0, 0, 0),
}


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


class Colours:
    """A picture's vector holds its share of each colour; a phrase's, the colours it names."""

    image_size = 4 * CELLS

    def __init__(self, shift=0):
        self._shift = shift

    def embed_pictures(self, pixels):
        nearest = np.abs(pixels[..., None, :] - np.array([*COLOURS.values()])).sum(-1).argmin(-1)
        shares = np.roll(np.eye(len(COLOURS))[nearest], self._shift, -1)
        cells = shares.reshape(len(pixels), CELLS, 4, CELLS, 4, -1).mean((2, 4))
        vectors = shares.mean((1, 2)), cells.reshape(len(pixels), CELLS**2, -1)
        return tuple(unit(np.concatenate([x, 0 * x], axis=-1)) for x in vectors)

    def embed_phrases(self, phrases):
        named = np.array([[colour in text for colour in COLOURS] for text in phrases])
        # As with real phrases, most of the length lies where no picture's does.
        shared = np.roll(0.02 + 0.16 * named, self._shift, -1)
        return unit(np.concatenate([shared, 0 * shared + 0.33], axis=-1))


MATCHER = Matcher(Colours(), Identity("colours", (1.0, 0.0)))
OTHER = Matcher(Colours(shift=1), Identity("shifted", (0.0, 1.0)))


def room(**things):
    """Textured grey walls, and a square of each named colour at a yaw in degrees."""
    texture = np.random.default_rng(0).integers(80, 176, (16, 32), np.uint8)
    texture[:, -1], texture[[0, -1]] = texture[:, 0], 128
    pixels = np.array(Image.fromarray(texture).resize((256, 128)).convert("RGB"))
    for colour, yaw in things.items():
        column = round((0.5 - yaw / 360) * 256)
        pixels[54:74, np.arange(column - 10, column + 10) % 256] = COLOURS[colour]
    return pixels


def keyframe(second=0, camera="front", frame=None, pose=None, labels=(), **things):
    frame = frame or Frame(room(**things))
    outlook = Outlook(frame, MATCHER.model, 0.0)
    made = Keyframe.of(frame, outlook, MATCHER.identity, labels, round(second * SECOND), camera)
    return replace(made, pose=pose)


def turned(degrees):
    half = math.radians(degrees) / 2
    return 0.0, 0.0, math.sin(half), math.cos(half)
