"""The wheel and the source distribution."""

from __future__ import annotations

import base64
import hashlib
import os

from archive import File, tarred, zipped
from project import ROOT, SUMMARY, Target, Version, source_files


def metadata(version: Version) -> bytes:
    return (
        "Metadata-Version: 2.2\n"
        "Name: sidesign\n"
        f"Version: {version.python}\n"
        f"Summary: {SUMMARY}\n"
        "Requires-Python: >=3.10\n"
        "Classifier: Framework :: Pytest\n"
        "Classifier: Typing :: Typed\n"
        "Description-Content-Type: text/markdown\n"
        "\n"
    ).encode() + (ROOT / "docs/python.md").read_bytes()


def wheel(target: Target, version: Version, program: bytes) -> File:
    stem = f"sidesign-{version.python}"
    info = f"{stem}.dist-info"
    module = ROOT / "packaging/python/sidesign"
    header = "Wheel-Version: 1.0\nGenerator: sidesign\nRoot-Is-Purelib: false\n"
    platform = target.wheel_tag(program)
    tags = "".join(f"Tag: py3-none-{tag}\n" for tag in platform.split("."))
    members = [
        *(
            File(f"sidesign/{path.name}", path.read_bytes())
            for path in [*sorted(module.glob("*.py")), module / "py.typed"]
        ),
        File(f"{stem}.data/scripts/{target.program}", program, executable=True),
        File(f"{info}/METADATA", metadata(version)),
        File(f"{info}/WHEEL", (header + tags).encode()),
        File(f"{info}/entry_points.txt", b"[pytest11]\nsidesign = sidesign.plugin\n"),
    ]
    record = "".join(map(record_line, members)) + f"{info}/RECORD,,\n"
    members.append(File(f"{info}/RECORD", record.encode()))
    return zipped(f"{stem}-py3-none-{platform}.whl", members)


def record_line(member: File) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(member.data).digest())
    return f"{member.name},sha256={digest.decode().rstrip('=')},{len(member.data)}\n"


def sdist(version: Version) -> File:
    stem = f"sidesign-{version.python}"
    members = [
        File(name, (ROOT / name).read_bytes(), os.access(ROOT / name, os.X_OK))
        for name in source_files()
        if name != "PKG-INFO"
    ]
    members.append(File("PKG-INFO", metadata(version)))
    return tarred(f"{stem}.tar.gz", members, prefix=f"{stem}/")
