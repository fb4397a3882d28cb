"""Follow an H.264 stream at almost no cost, and decode it only when a frame is wanted."""

import re
import threading
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from quic_ros.errors import FrameError
from quic_ros.frames.pixels import Data, Pixels

if TYPE_CHECKING:
    import av

MAX_BYTES = 128 << 20
MAX_PACKETS = 1800
_MAX_PIXELS = 8192 * 4352  # The highest level of H.264. A decoder holds up to 17 such frames.
_SLICE, _IDR, _SPS, _PPS = 1, 5, 7, 8  # types of NAL unit
_START = b"\0\0\1"
_UNIT = re.compile(_START + b"(?=.)", re.DOTALL)


def is_video(format: str) -> bool:  # noqa: A002 (the message's field)
    """Whether a CompressedImage of this format is a packet for an H264Stream."""
    return re.search(r"h\.?264|\bavc", format.lower()) is not None


class H264Stream:
    """Takes Annex B packets of one frame each, in order, from any point in the stream."""

    def __init__(self) -> None:
        self._parameters: dict[int, bytes] = {}  # the newest SPS at -1, and each PPS at its id
        self._number_bits = 0
        self._number = 0  # of the newest frame that others may refer to
        self._group: _Group | None = None
        self._trouble = "No H.264 key frame has arrived yet."  # why there is no group

    def push(self, packet: Data) -> None:
        """Never raises: a fault is reported by snapshots, until the next key frame."""
        try:
            self._follow(memoryview(packet))
        except FrameError as error:
            self._group, self._trouble = None, str(error)

    def snapshot(self) -> Callable[[], Pixels]:
        """A function, for any thread, that decodes the frame that is newest now."""
        if self._group is None:
            return partial(_refuse, self._trouble)
        return partial(self._group.decode, len(self._group.packets))

    def _follow(self, packet: memoryview) -> None:
        if not bytes(packet[:4]).startswith((_START, b"\0" + _START)):
            raise FrameError("An H.264 packet is corrupt, or not in Annex B form: no start code.")
        announced = False
        for unit in _units(packet):
            kind = unit[0] & 31
            if kind == _SPS:
                self._number_bits, announced = _frame_number_bits(_Bits(unit)), True
                self._parameters[-1] = _START + unit
            elif kind == _PPS and self._parameters:
                self._parameters[_Bits(unit).golomb() % 256] = _START + unit
            elif kind in (_SLICE, _IDR):
                if len(self._parameters) > 1:
                    self._hold(packet, unit, announced)
                return

    def _hold(self, packet: memoryview, unit: bytes, announced: bool) -> None:
        bits = _Bits(unit[:32])
        first_block, slice_type, _ = bits.golomb(), bits.golomb() % 5, bits.golomb()
        number = bits.take(self._number_bits)
        # Some encoders send one IDR frame only, and then intra frames behind an SPS.
        if first_block == 0 and (unit[0] & 31 == _IDR or (announced and slice_type == 2)):
            self._group = _Group(b"".join(self._parameters.values()))
        elif self._group is None:
            return
        elif (number - self._number) % (1 << self._number_bits) > 1:
            # The decoder would paint over the gap, and show things where they no longer are.
            raise FrameError(
                "H.264 packets were lost, and no key frame has arrived since. If this lasts, "
                "publish reliably or at a lower bit rate."
            )
        if unit[0] & 0x60:
            self._number = number
        self._group.add(packet)


class _Group:
    """The packets from one key frame on, with a decoder that resumes where it stopped."""

    def __init__(self, parameters: bytes) -> None:
        self.packets: list[bytes] = []
        self._parameters = parameters
        self._size = 0
        self._lock = threading.Lock()
        self._decoder: av.VideoCodecContext | None = None
        self._done = 0  # packets behind self._pixels
        self._pixels: Pixels | None = None

    def add(self, packet: memoryview) -> None:
        self._size += packet.nbytes
        if self._size > MAX_BYTES or len(self.packets) >= MAX_PACKETS:
            raise FrameError(
                f"The H.264 stream has had no key frame within {MAX_PACKETS} packets or "
                f"{MAX_BYTES >> 20} MB. Shorten the encoder's key-frame interval."
            )
        self.packets.append(bytes(packet))

    def decode(self, count: int) -> Pixels:
        import av  # Only users of H.264 pay for loading FFmpeg.

        with self._lock:
            if self._pixels is None or count != self._done:
                try:
                    self._pixels, self._done = self._advance(count), count
                except av.FFmpegError as error:
                    raise FrameError(
                        f"The H.264 stream is corrupt, or larger than 8192x4352: {error.strerror}."
                    ) from error
            return self._pixels

    def _advance(self, count: int) -> Pixels:
        import av

        # Taken, and put back only if it is still fit to go on.
        decoder, self._decoder, start = self._decoder, None, self._done
        if decoder is None or count < start:
            decoder, start = av.CodecContext.create("h264", "r"), 0
            decoder.extradata = self._parameters
            decoder.options = {"max_pixels": str(_MAX_PIXELS)}
        newest = None
        for index in range(start, count):
            packet = av.Packet(self.packets[index])
            packet.pts = index
            newest = _last(decoder.decode(packet), newest)
        if newest is not None and newest.pts == count - 1 and not decoder.has_b_frames:
            self._decoder = decoder
        else:  # It holds frames back to reorder them, and gives them up only at its end.
            newest = _last(decoder.decode(None), newest)
        if newest is None:
            raise FrameError("The H.264 stream is corrupt: its packets give no frame.")
        return np.ascontiguousarray(newest.to_ndarray(format="rgb24"), np.uint8)


def _units(packet: memoryview) -> Iterator[bytes]:
    """The first kilobyte of each NAL unit: all of a parameter set, and a slice's header."""
    for match in islice(_UNIT.finditer(packet), 64):
        head = bytes(packet[match.end() : match.end() + 1024])
        yield head[:1] + head[1:].partition(_START)[0]


def _last(frames: "list[av.VideoFrame]", before: "av.VideoFrame | None") -> "av.VideoFrame | None":
    if any(frame.is_corrupt for frame in frames):
        raise FrameError("An H.264 frame is corrupt, and no key frame has arrived since.")
    return frames[-1] if frames else before


def _refuse(reason: str) -> Pixels:
    raise FrameError(reason)


class _Bits:
    """Reads the start of a NAL unit's payload."""

    def __init__(self, unit: bytes) -> None:
        payload = unit[1:].replace(b"\0\0\3", b"\0\0")
        self._value, self._left = int.from_bytes(payload, "big"), 8 * len(payload)

    def take(self, count: int) -> int:
        if count > self._left:
            raise FrameError("An H.264 packet is corrupt: its header is cut short.")
        self._left -= count
        taken, self._value = divmod(self._value, 1 << self._left)
        return taken

    def golomb(self) -> int:
        return self.take(2 * (self._left - self._value.bit_length()) + 1) - 1


def _frame_number_bits(sps: _Bits) -> int:
    """The width of frame_num in slice headers (H.264, 7.3.2.1.1)."""
    profile = sps.take(24) >> 16
    sps.golomb()  # its id
    if profile not in (66, 77, 88):
        full_colour = sps.golomb() == 3
        sps.take(full_colour), sps.golomb(), sps.golomb(), sps.take(1)  # planes, depths, bypass
        for index in range((12 if full_colour else 8) * sps.take(1)):  # scaling lists
            scale = 8
            for _ in range((16 if index < 6 else 64) * sps.take(1)):
                code = sps.golomb()
                scale = (scale + ((code + 1) // 2 if code % 2 else -code // 2)) % 256
                if scale == 0:
                    break
    return min(sps.golomb(), 12) + 4
