"""Read an MCAP file whose recorder never finished it, as when the robot lost power."""

import io
import struct
from pathlib import Path
from typing import Any, BinaryIO

_MAGIC = b"\x89MCAP0\r\n"
_RECORD = struct.Struct("<BQ")  # its kind and its length
_DATA_END = 0x0F
_FOOTER = _RECORD.pack(0x02, 20) + bytes(20) + _MAGIC  # says that there is no summary


class Unfinished:
    """In place of a Path: opens as the file's whole records and a footer, without changing it."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def __str__(self) -> str:
        return str(self._path)

    def open(self, _mode: str) -> BinaryIO:
        return io.BufferedReader(_Mended(self._path))


class _Mended(io.FileIO):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._end, size = len(_MAGIC), path.stat().st_size
        while super().seek(self._end) + _RECORD.size <= size:
            kind, length = _RECORD.unpack(super().read(_RECORD.size))
            if kind in (0, _DATA_END) or self._end + _RECORD.size + length > size:
                break
            self._end += _RECORD.size + length
        super().seek(0)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_END:
            return super().seek(self._end + len(_FOOTER) + offset)
        return super().seek(offset, whence)

    def readinto(self, buffer: Any) -> int:  # noqa: ANN401
        if (past := self.tell() - self._end) < 0:
            return super().readinto(memoryview(buffer)[:-past])
        rest = _FOOTER[past:][: len(buffer)]
        buffer[: len(rest)] = rest
        self.seek(len(rest), io.SEEK_CUR)
        return len(rest)

    def readall(self) -> bytes:
        rest = bytearray(self._end + len(_FOOTER) - self.tell())
        done = self.readinto(rest)
        self.readinto(memoryview(rest)[done:])
        return bytes(rest)
