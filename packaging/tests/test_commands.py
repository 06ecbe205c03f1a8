"""The `sidesign` command as the wheel and the npm package install it."""

from __future__ import annotations

import os
import pty
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import VERSION_LINE, recall_over_mcp, run

PROJECT = Path(os.environ["TEST_NODE_PROJECT"])
LAUNCHER = str(PROJECT / "node_modules/.bin/sidesign")
UNDER_RUN = [LAUNCHER, "run", "--sandbox", "--", sys.executable, "-c"]


@pytest.mark.parametrize(
    "command", [["sidesign"], ["npx", "--no-install", "sidesign"]], ids=["pip", "npm"]
)
def test_the_demo_and_an_mcp_call_need_no_go(command: list[str]) -> None:
    assert shutil.which("go") is None
    assert run(*command, "version", cwd=PROJECT) == VERSION_LINE
    assert "BLOCK" in run(*command, "demo", cwd=PROJECT)
    assert recall_over_mcp([*command, "mcp", "--sandbox"], PROJECT)["match"] is True


def test_arguments_and_the_exit_code_pass_through() -> None:
    code = "import sys; print(sys.argv[1:]); sys.exit(7)"
    done = subprocess.run(
        [*UNDER_RUN, code, "a b", "$HOME", ""], capture_output=True, check=False
    )
    assert (done.returncode, done.stdout) == (7, b"['a b', '$HOME', '']\n")


@pytest.mark.parametrize("name", ["INT", "QUIT", "TERM", "HUP", "USR1", "USR2"])
def test_a_signal_passes_through(name: str) -> None:
    number = signal.Signals[f"SIG{name}"]
    code = f"""
import signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [{number.value}])
print(flush=True)
sys.exit(40 + signal.sigtimedwait([{number.value}], 60).si_signo)
"""
    with subprocess.Popen(
        [*UNDER_RUN, code],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        start_new_session=True,
    ) as launcher:
        assert launcher.stdout and launcher.stdout.readline()
        launcher.send_signal(number)
        assert launcher.wait() == 40 + number


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_the_launcher_dies_as_the_program_did(number: signal.Signals) -> None:
    # `sidesign run` dies of SIGINT when its command has.
    victim = "os.getppid()" if number == signal.SIGKILL else "os.getpid()"
    code = f"import os; os.kill({victim}, {number.value})"
    assert subprocess.run([*UNDER_RUN, code], check=False).returncode == -number


def test_a_terminals_interrupt_is_not_sent_a_second_time(tmp_path: Path) -> None:
    # The terminal would tell the program itself. Here nobody does, so the first
    # signal that the program gets must be the later one.
    modules = tmp_path / "node_modules"
    shutil.copytree(PROJECT / "node_modules", modules, symlinks=True)
    [program] = modules.glob("@sidesign/*/sidesign")
    program.write_text(f"""#!{sys.executable}
import signal, sys
signals = [signal.SIGINT, signal.SIGTERM]
signal.pthread_sigmask(signal.SIG_BLOCK, signals)
print(flush=True)
sys.exit(signal.sigtimedwait(signals, 60).si_signo)
""")
    keyboard, terminal = pty.openpty()
    with subprocess.Popen(
        [modules / ".bin/sidesign"], stdin=terminal, stdout=subprocess.PIPE
    ) as launcher:
        assert launcher.stdout and launcher.stdout.readline()
        launcher.send_signal(signal.SIGINT)
        launcher.send_signal(signal.SIGTERM)
        assert launcher.wait() == signal.SIGTERM
    os.close(keyboard)
    os.close(terminal)


def test_a_missing_platform_package_is_named(tmp_path: Path) -> None:
    shutil.copytree(PROJECT / "node_modules/sidesign", tmp_path / "alone")
    done = subprocess.run(
        [tmp_path / "alone/bin/sidesign.mjs"], capture_output=True, check=False
    )
    assert done.returncode == 1
    assert done.stderr.startswith(b"sidesign: the package @sidesign/cli-linux-")
