"""Folders that are slow to make: built one at a time, written atomically, remade when damaged."""

import hashlib
import json
import logging
import os
import re
import shutil
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path

from filelock import FileLock, Timeout

from quic_ros.errors import ModelError

_CHECKSUMS = "checksums.json"
_log = logging.getLogger(__name__)


def root() -> Path:
    """The cache folder: $QUIC_CACHE, or quic_ros in the user's cache."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("QUIC_CACHE") or home / "quic_ros")


def entries() -> list[Path]:
    return sorted(path.parent for path in root().glob(f"[!.]*/{_CHECKSUMS}"))


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def obtain(label: str, key: str, make: Callable[[Path], None], skip: str = "") -> Path:
    """Return the folder for `key`, which `make` fills unless it is there and whole.

    Files with `skip` in their name are not checked, for a caller that will not open them.
    """
    name = re.sub(r"[^\w.]+", "-", label).lstrip(".")
    folder = root() / f"{name}-{key}"
    if is_whole(folder, skip):
        return folder
    try:
        root().mkdir(parents=True, exist_ok=True)
        lock = _lock(root())
        try:
            lock.acquire(timeout=0)
        except Timeout:
            _log.info("Waiting for another process to finish compiling.")
            lock.acquire()
        try:
            if not is_whole(folder, skip):
                if folder.exists():
                    _log.warning("%s is damaged; rebuilding it.", folder)
                    shutil.rmtree(folder)
                _publish(folder, make)
        finally:
            lock.release()
    except OSError as error:
        raise ModelError(f"Cannot write {folder}: {error}. QUIC_CACHE moves the cache.") from error
    return folder


def checksums(folder: Path) -> dict[str, int]:
    """The recorded checksum of each file."""
    return dict(json.loads((folder / _CHECKSUMS).read_text()))


def is_whole(folder: Path, skip: str = "") -> bool:
    try:
        return all(
            (skip and skip in name) or crc(folder / name) == expected
            for name, expected in checksums(folder).items()
        )
    except (OSError, ValueError, TypeError):
        return False


def crc(path: Path) -> int:
    value = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            value = zlib.crc32(block, value)
    return value


@cache
def _lock(folder: Path) -> FileLock:
    # One object per folder, so that building an engine can export its graph under the same lock.
    return FileLock(folder / ".lock")


def _publish(folder: Path, make: Callable[[Path], None]) -> None:
    draft = folder.with_name(f".{folder.name}")
    shutil.rmtree(draft, ignore_errors=True)  # left by a build that was killed
    draft.mkdir()
    try:
        make(draft)
        sums = {path.name: crc(path) for path in sorted(draft.iterdir())}
        (draft / _CHECKSUMS).write_text(json.dumps(sums, indent=1))
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
