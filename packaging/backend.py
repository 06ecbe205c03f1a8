"""The PEP 517 hooks by which pip builds sidesign from source."""

from __future__ import annotations

from pathlib import Path

import pypi
from project import compile_program, current_version, host_target


def build_wheel(
    wheel_directory: str,
    config_settings: object = None,
    metadata_directory: str | None = None,
) -> str:
    target, version = host_target(), current_version()
    wheel = pypi.wheel(target, version, compile_program(target, version))
    Path(wheel_directory, wheel.name).write_bytes(wheel.data)
    return wheel.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    sdist = pypi.sdist(current_version())
    Path(sdist_directory, sdist.name).write_bytes(sdist.data)
    return sdist.name
