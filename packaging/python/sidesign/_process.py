"""The life of a sidesign process."""

from __future__ import annotations

import asyncio
import functools
import json
import logging
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from importlib import metadata
from pathlib import Path
from typing import Generic, ParamSpec, TypeVar

from ._reply import Error

# `sidesign run` keeps a proxy for as long as its command lasts. This command reports
# the environment that leads to the proxy, then waits on a pipe from us. The system
# closes that pipe however we end, so not even SIGKILL leaves a process behind.
_KEEPER = """\
import json, os, sys
print(json.dumps(dict(os.environ)), flush=True)
sys.stdin.readline()
"""

_STOP_SECONDS = 30

# The proxy is kept from the terminal's Ctrl-C, so that it serves our own cleanup.
if sys.platform == "win32":
    _NAME, _CREATION_FLAGS = "sidesign.exe", subprocess.CREATE_NEW_PROCESS_GROUP
else:
    _NAME, _CREATION_FLAGS = "sidesign", 0


def program() -> Path:
    """Return the path of the program that was installed with this module."""
    recorded = [
        Path(str(file.locate()))
        for wheel in metadata.distributions(name="sidesign")
        for file in wheel.files or []
    ]
    # `pip install --target` moves the scripts after it has recorded their place.
    moved = Path(__file__).parent.parent / "bin" / _NAME
    for path in [moved, *recorded]:
        if path.name == _NAME and path.is_file():
            return path.resolve()
    raise Error("the sidesign program is missing: install the wheel again")


P = ParamSpec("P")
T = TypeVar("T")


class Block(Generic[T]):
    """A context manager for both `with` and `async with`."""

    def __init__(self, manager: AbstractContextManager[T]) -> None:
        self._manager = manager

    def __enter__(self) -> T:
        return self._manager.__enter__()

    def __exit__(self, *error: object) -> None:
        self._manager.__exit__(None, None, None)

    async def __aenter__(self) -> T:
        return await asyncio.to_thread(self.__enter__)

    async def __aexit__(self, *error: object) -> None:
        await asyncio.to_thread(self.__exit__)


def lasting(generator: Callable[P, Iterator[T]]) -> Callable[P, Block[T]]:
    """Like `contextmanager`, for a `Block`."""

    @functools.wraps(generator)
    def block(*args: P.args, **kwargs: P.kwargs) -> Block[T]:
        return Block(contextmanager(generator)(*args, **kwargs))

    return block


@contextmanager
def running(flags: list[str], environ: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """Keep a proxy running, and give the environment that its agents should have."""
    try:
        process = subprocess.Popen(
            [program(), "run", *flags, "--", sys.executable, "-I", "-S", "-c", _KEEPER],
            env=environ,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
            creationflags=_CREATION_FLAGS,
        )
    except OSError as error:
        raise Error(f"cannot run sidesign: {error}; install the wheel again") from error
    assert process.stdin and process.stdout and process.stderr
    last_lines: deque[str] = deque(maxlen=20)
    log = threading.Thread(
        target=_pass_log_on, args=(process.stderr, last_lines), daemon=True
    )
    log.start()
    with process:
        try:
            if report := process.stdout.readline():
                yield json.loads(report)
                return
        finally:
            _stop(process)
            log.join()
    reasons = "\n".join(last_lines)
    raise Error(f"sidesign did not start (exit code {process.returncode}):\n{reasons}")


def _pass_log_on(stream: Iterable[bytes], last_lines: deque[str]) -> None:
    for raw in stream:
        line = raw.decode(errors="replace").rstrip()
        last_lines.append(line)
        logging.getLogger("sidesign").warning("%s", line)


def _stop(process: subprocess.Popen[bytes]) -> None:
    assert process.stdin
    # Closing alone would not do, since a forked child of ours may hold the pipe too.
    try:
        process.stdin.write(b"\n")
    except OSError:
        pass  # It has ended already.
    process.stdin.close()
    try:
        process.wait(_STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
