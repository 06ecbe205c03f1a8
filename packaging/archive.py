"""Zip and tar files whose bytes depend on their members alone."""

from __future__ import annotations

import calendar
import gzip
import io
import stat
import tarfile
import zipfile
from collections.abc import Iterable
from typing import NamedTuple

# The time that npm gives every file. Zip cannot hold one before 1980.
TIME = (1985, 10, 26, 8, 15, 0)


class File(NamedTuple):
    name: str
    data: bytes
    executable: bool = False

    @property
    def mode(self) -> int:
        return 0o755 if self.executable else 0o644


def zipped(name: str, members: Iterable[File]) -> File:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for member in members:
            info = zipfile.ZipInfo(member.name, TIME)
            # Installers heed the mode only of a regular file that was zipped on Unix.
            info.create_system = 3
            info.external_attr = (stat.S_IFREG | member.mode) << 16
            archive.writestr(info, member.data, zipfile.ZIP_DEFLATED)
    return File(name, buffer.getvalue())


def tarred(name: str, members: Iterable[File], prefix: str = "") -> File:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for member in members:
            info = tarfile.TarInfo(prefix + member.name)
            info.size, info.mode = len(member.data), member.mode
            info.mtime = calendar.timegm(TIME)
            archive.addfile(info, io.BytesIO(member.data))
    return File(name, gzip.compress(buffer.getvalue(), compresslevel=6, mtime=0))
