"""What all packages share: the version, the targets and the compiled program."""

from __future__ import annotations

import os
import platform
import re
import struct
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
SUMMARY = "A signing sidecar for AI agents that use Achromat MOM and AIgent Sphere"


class BuildError(Exception):
    """A failure whose message says what to do next."""


class Version(NamedTuple):
    """One version, in the two spellings that the ecosystems want."""

    semver: str
    python: str


def parse_version(text: str) -> Version:
    """Read either spelling, with or without a tag's v."""
    number = "(?:0|[1-9][0-9]*)"
    match = re.fullmatch(
        rf"v?({number}\.{number}\.{number})(?:[-.]?(alpha|a|beta|b|rc|dev)\.?({number}))?",
        text,
    )
    if not match:
        raise BuildError(
            f"{text!r} is not a version for both pip and npm: "
            "use 1.2.3, or 1.2.3-rc.1 with alpha, beta, rc or dev"
        )
    release, stage, serial = match.groups()
    if not stage:
        return Version(release, release)
    stage = {"a": "alpha", "b": "beta"}.get(stage, stage)
    short = {"alpha": "a", "beta": "b", "rc": "rc", "dev": ".dev"}[stage]
    return Version(f"{release}-{stage}.{serial}", f"{release}{short}{serial}")


def current_version() -> Version:
    """Return the commit's tag, or else a development version after the last release."""
    if (ROOT / "PKG-INFO").exists():  # This is an unpacked source distribution.
        metadata = (ROOT / "PKG-INFO").read_text(encoding="utf-8")
        return parse_version(re.findall(r"^Version: (.+)", metadata, re.MULTILINE)[0])
    if not (ROOT / ".git").exists():
        return parse_version("0.0.0-dev.0")
    # Without the suffix, git would rank v1.0.0-rc.1 above v1.0.0.
    tags = ("-c", "versionsort.suffix=-", "tag", "-l", "v[0-9]*", "--sort=-v:refname")
    if exact := git(*tags, "--points-at", "HEAD").split():
        return parse_version(exact[0])
    for tag in git(*tags, "--merged", "HEAD").split():
        if match := re.fullmatch(r"v(\d+\.\d+)\.(\d+)", tag):
            release, commits = f"{match[1]}.{int(match[2]) + 1}", f"{tag}..HEAD"
            break
    else:
        release, commits = "0.0.0", "HEAD"
    return parse_version(f"{release}-dev.{git('rev-list', '--count', commits).strip()}")


def source_files() -> list[str]:
    """List the project's files. In a checkout that leaves out whatever lies about, such as a key."""
    if (ROOT / ".git").exists():
        paths = [ROOT / name for name in git("ls-files", "-z").split("\0")]
    elif (ROOT / "PKG-INFO").exists():
        paths = [p for p in ROOT.rglob("*") if "__pycache__" not in p.parts]
        paths = [p for p in paths if not p.is_relative_to(ROOT / "dist")]
    else:
        raise BuildError("a source distribution is built from a git clone: make one")
    return sorted(path.relative_to(ROOT).as_posix() for path in paths if path.is_file())


def git(*args: str) -> str:
    return run("git", *args, env={})


def run(*command: str, env: dict[str, str]) -> str:
    try:
        return subprocess.check_output(
            command, cwd=ROOT, env={**os.environ, **env}, encoding="utf-8"
        )
    except FileNotFoundError:
        raise BuildError(
            f"building sidesign needs {command[0]} on the PATH: "
            "install it, or use a built package (see docs/install.md)"
        ) from None
    except subprocess.CalledProcessError:
        raise BuildError(f"`{' '.join(command)}` failed, as it says above") from None


class Target(NamedTuple):
    """A system and a processor, as Go, Node.js and pip name them."""

    goos: str
    goarch: str
    node_os: str
    node_cpu: str
    wheel_platform: str

    @property
    def program(self) -> str:
        return "sidesign.exe" if self.goos == "windows" else "sidesign"

    def wheel_tag(self, program: bytes) -> str:
        macos = oldest_macos(program) if self.goos == "darwin" else ""
        return self.wheel_platform.format(macos=macos)


def oldest_macos(program: bytes) -> str:
    """Read the version that a Mach-O program needs, which rises with the Go that built it."""
    build_version = 0x32
    offset = 32  # The load commands follow the header.
    while program.startswith(b"\xcf\xfa\xed\xfe") and offset + 16 <= len(program):
        command, size, _, version = struct.unpack_from("<4I", program, offset)
        if command == build_version:
            # From macOS 11 on, pip knows only whole versions, so this rounds up.
            return f"{(version + 0xFFFF) >> 16}_0"
        offset += max(size, 8)
    raise BuildError("the program for macOS names no version: build it with Go")


# The program is static, so one Linux wheel serves glibc and musl.
TARGETS = {
    f"{target.goos}/{target.goarch}": target
    for target in (
        Target(
            "linux",
            "amd64",
            "linux",
            "x64",
            "manylinux_2_17_x86_64.musllinux_1_2_x86_64",
        ),
        Target(
            "linux",
            "arm64",
            "linux",
            "arm64",
            "manylinux_2_17_aarch64.musllinux_1_2_aarch64",
        ),
        Target("darwin", "amd64", "darwin", "x64", "macosx_{macos}_x86_64"),
        Target("darwin", "arm64", "darwin", "arm64", "macosx_{macos}_arm64"),
        Target("windows", "amd64", "win32", "x64", "win_amd64"),
        Target("windows", "arm64", "win32", "arm64", "win_arm64"),
    )
}


def host_target() -> Target:
    """Return the target whose wheel this Python can install."""
    machine = platform.machine().lower()
    if platform.system() == "Windows":  # An emulated Python sees the real processor.
        machine = "arm64" if "(ARM64)" in sys.version else "amd64"
    goarch = {"x86_64": "amd64", "aarch64": "arm64"}.get(machine, machine)
    name = f"{platform.system().lower()}/{goarch}"
    if name not in TARGETS:
        raise BuildError(f"there is no package for {name}: use `go install .`")
    return TARGETS[name]


def compile_program(target: Target, version: Version) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        program = Path(scratch, target.program)
        flags = ["-trimpath", f"-ldflags=-s -w -X main.version={version.semver}"]
        env = {"CGO_ENABLED": "0", "GOOS": target.goos, "GOARCH": target.goarch}
        run("go", "build", *flags, "-buildvcs=false", "-o", str(program), ".", env=env)
        return program.read_bytes()
