#!/usr/bin/env python3
"""Build a release: archives, wheels, npm tarballs and the source distribution.

It needs Go and git, and publishes nothing.
"""

from __future__ import annotations

import argparse
import hashlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import npmjs
import pypi
from archive import File, tarred, zipped
from project import (
    ROOT,
    TARGETS,
    BuildError,
    Target,
    Version,
    compile_program,
    current_version,
    host_target,
    parse_version,
    source_files,
)


def release_archive(target: Target, version: Version, program: bytes) -> File:
    # The manual, and the files that it links to.
    manual = (
        "README.md",
        "CHANGELOG.md",
        "CONTRIBUTING.md",
        "docs/",
        "examples/",
        "deploy/",
    )
    members = [File(target.program, program, executable=True)] + [
        File(name, (ROOT / name).read_bytes())
        for name in source_files()
        if name.startswith(manual) and not name.startswith("deploy/check/")
    ]
    stem = f"sidesign_{version.semver}_{target.goos}_{target.goarch}"
    if target.goos == "windows":
        return zipped(f"{stem}.zip", members)
    return tarred(f"{stem}.tar.gz", members)


def build(
    targets: list[Target], version: Version, binary: Path | None
) -> Iterator[File]:
    yield pypi.sdist(version)
    # A ready binary is one target of a whole release, for which GoReleaser runs us six times.
    yield npmjs.launcher(TARGETS.values() if binary else targets, version)
    for target in targets:
        program = binary.read_bytes() if binary else compile_program(target, version)
        yield release_archive(target, version, program)
        yield pypi.wheel(target, version, program)
        yield npmjs.platform_package(target, version, program)


def save(file: File, out: Path) -> None:
    """Write the file whole or not at all, since GoReleaser's runs overlap."""
    partial = out / f".{file.name}.{os.getpid()}"
    partial.write_bytes(file.data)
    partial.replace(out / file.name)
    print(out / file.name)


def replace_release(files: list[File], out: Path) -> None:
    """Remove the last release's files, so that dist/*.tgz is one version, and save these."""
    checksums = out / "checksums.txt"
    if checksums.exists():
        listed = checksums.read_text(encoding="utf-8").split()
        for path in out.glob("sidesign[-_]*"):
            if path.name in listed:
                path.unlink()
    lines = [f"{hashlib.sha256(f.data).hexdigest()}  {f.name}\n" for f in files]
    for file in [File(checksums.name, "".join(lines).encode()), *files]:
        save(file, out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "targets",
        nargs="*",
        metavar="TARGET",
        help=f"host, or any of {', '.join(TARGETS)} (default: all six)",
    )
    parser.add_argument("--version", help="such as 1.2.3 (default: from git's tags)")
    parser.add_argument(
        "--out", type=Path, default=ROOT / "dist", help="where to write (default: dist)"
    )
    parser.add_argument(
        "--binary",
        type=Path,
        help="package this program for one target, and add to what --out holds",
    )
    args = parser.parse_args()
    for name in args.targets:
        if name != "host" and name not in TARGETS:
            parser.error(f"no target {name!r}: use host, {', '.join(TARGETS)}")
    if args.binary and len(args.targets) != 1:
        parser.error("--binary needs exactly one target, the one it was compiled for")

    chosen = {host_target() if n == "host" else TARGETS[n] for n in args.targets}
    version = current_version() if args.version is None else parse_version(args.version)
    args.out.mkdir(parents=True, exist_ok=True)
    files = list(build(sorted(chosen or TARGETS.values()), version, args.binary))
    if args.binary:
        for file in files:
            save(file, args.out)
    else:
        replace_release(files, args.out)


if __name__ == "__main__":
    try:
        main()
    except (BuildError, OSError) as error:
        sys.exit(f"release.py: {error}")
