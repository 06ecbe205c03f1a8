"""The installed Python module and its fixture."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import pytest
import sidesign
from support import DOMAIN, SOURCE, TASK, TOOL, run

ME = "/api/v1/agents/me"
RECALL = {
    "domain": DOMAIN,
    "tool": TOOL,
    "task_description": TASK,
    "arguments": {"a": 1},
}


def descendants(pid: int) -> list[int]:
    children = [
        int(child)
        for listing in Path(f"/proc/{pid}/task").glob("*/children")
        for child in listing.read_text().split()
    ]
    return children + [later for child in children for later in descendants(child)]


def is_running(pid: int) -> bool:
    try:
        return "State:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


def test_the_proxy_ends_with_its_block_even_on_an_error() -> None:
    before = descendants(os.getpid())
    with pytest.raises(KeyError), sidesign.sandbox() as one, sidesign.sandbox() as two:
        assert one.request(ME).json() != two.request(ME).json()
        raise KeyError
    assert descendants(os.getpid()) == before
    with pytest.raises(sidesign.Error, match="no answer to GET"):
        one.request(ME)


def test_start_keeps_its_identity_in_the_state_directory(tmp_path: Path) -> None:
    env = {"SIDESIGN_LISTEN": "127.0.0.1:0"}
    with subprocess.Popen(
        [sidesign.program(), "sandbox"], env=env, stderr=subprocess.PIPE
    ) as services:
        try:
            assert services.stderr
            url = "http://" + json.loads(services.stderr.readline())["listen"]
            settings = {
                "SIDESIGN_STATE_DIR": str(tmp_path / "state"),
                "SIDESIGN_ACHROMAT_URL": url,
                "SIDESIGN_AIGENT_URL": url,
            }
            with sidesign.start(settings=settings) as proxy:
                first = proxy.request(ME)
            with sidesign.start(settings=settings) as proxy:
                second = proxy.request(ME)
        finally:
            services.terminate()
    assert (first.status, first.json()) == (200, second.json())


def test_a_bad_setting_is_named() -> None:
    with (
        pytest.raises(sidesign.Error, match=r"exit code 2\):\n.*SIDESIGN_RECALL_LIMIT"),
        sidesign.sandbox(settings={"SIDESIGN_RECALL_LIMIT": "many"}),
    ):
        pytest.fail("it started")


def test_a_bad_control_call_names_the_field(sidesign_sandbox: sidesign.Sandbox) -> None:
    with pytest.raises(sidesign.Error, match="^/sandbox/faults: fault: .*RATE_LIMITED"):
        sidesign_sandbox.add_fault("recall", "nonsense")


def test_a_fault_lasts_its_times(sidesign_sandbox: sidesign.Sandbox) -> None:
    sidesign_sandbox.add_fault("recall", "html_502", times=2)
    for _ in range(3):
        sidesign_sandbox.request("/api/v1/recall", RECALL)
    sidesign_sandbox.request("/aigent/v0/tablet/next", {})
    assert [c.status for c in sidesign_sandbox.calls("recall")] == [502, 502, 200]


def test_settings_and_quotas_reach_the_sandbox() -> None:
    with sidesign.sandbox(
        quotas=True, settings={"SIDESIGN_RECALL_CACHE_TTL": "1m"}
    ) as sandbox:
        for _ in range(2):
            assert sandbox.request("/api/v1/recall", RECALL).json()["match"] is True
        assert len(sandbox.calls()) == 1
        unit = sandbox.request("/aigent/v0/tablet/next", {}).json()
        assert unit["budget_remaining"] == 99


def test_the_manuals_conftest_gives_the_fixture_quotas(tmp_path: Path) -> None:
    page = (SOURCE / "docs/python.md").read_text(encoding="utf-8")
    conftest = page.split("`conftest.py`:\n\n```python\n")[1].split("```")[0]
    (tmp_path / "conftest.py").write_text(conftest)
    (tmp_path / "test_quotas.py").write_text("""
def test_quotas(sidesign_sandbox):
    unit = sidesign_sandbox.request("/aigent/v0/tablet/next", {}).json()
    assert unit["budget_remaining"] == 99
""")
    assert "1 passed" in run(sys.executable, "-m", "pytest", cwd=tmp_path)


def test_the_mcp_url_has_the_tools(sidesign_sandbox: sidesign.Sandbox) -> None:
    request = urllib.request.Request(
        sidesign_sandbox.mcp_url,
        b'{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}',
        {
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
        },
    )
    with urllib.request.urlopen(request) as response:
        tools = json.load(response)["result"]["tools"]
    assert "achromat_recall" in [tool["name"] for tool in tools]


def test_built_in_urls_lead_to_the_sandbox(sidesign_sandbox: sidesign.Sandbox) -> None:
    # This comes first, so that the agent below can never go to the real services.
    assert os.environ["https_proxy"] == sidesign_sandbox.url
    assert "achromat" not in os.environ["no_proxy"]
    run(sys.executable, SOURCE / "examples/clients/with_urllib.py")
    assert [c.route for c in sidesign_sandbox.calls()] == ["recall", "next_lesson"]


def test_the_environment_is_restored_after_a_test() -> None:
    assert "ACHROMAT_BASE_URL" not in os.environ


@pytest.mark.parametrize("proxy", ["http://127.0.0.1:1", "not a proxy %"])
def test_the_developers_own_settings_are_ignored(tmp_path: Path, proxy: str) -> None:
    home = tmp_path / "home"
    (home / ".achromat").mkdir(parents=True)
    key = home / ".achromat/achromat_agent_key.pem"
    key.write_text("Reading this would stop the proxy.")
    env = {
        **os.environ,
        **dict.fromkeys(
            ["HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "ALL_PROXY"], proxy
        ),
        **dict.fromkeys(["NO_PROXY", "no_proxy"], ""),
        "HOME": str(home),
        "XDG_CONFIG_HOME": str(home),
        "ACHROMAT_AGENT_KEY_FILE": str(key),
        "ACHROMAT_BASE_URL": "http://127.0.0.1:1",
        "ACHROMAT_REF": "not a tag",
        "SIDESIGN_STATE_DIR": str(home),
        "SIDESIGN_AUDIT_FILE": str(home / "audit"),
        "SIDESIGN_ACHROMAT_URL": "off",
        "SIDESIGN_REDIS_URL": "redis://127.0.0.1:1",
        "SIDESIGN_SIGNER_URL": "http://127.0.0.1:1",
    }
    example = SOURCE / "examples/pytest"
    assert "13 passed" in run(sys.executable, "-m", "pytest", example, env=env)
    assert sorted(home.rglob("*")) == [key.parent, key]


@pytest.mark.parametrize("flags", [[], ["-n", "1"]], ids=["alone", "xdist"])
def test_a_killed_pytest_leaves_nothing(tmp_path: Path, flags: list[str]) -> None:
    scratch, started = tmp_path / "tmp", tmp_path / "started"
    scratch.mkdir()
    os.mkfifo(started)
    (tmp_path / "test_stuck.py").write_text("""
import os, pathlib, time
def test_stuck(sidesign_sandbox):
    pathlib.Path("started").write_text(str(os.getpid()))
    time.sleep(120)
""")
    with subprocess.Popen(
        [sys.executable, "-m", "pytest", "--max-worker-restart=0", *flags],
        cwd=tmp_path,
        env={**os.environ, "TMPDIR": str(scratch)},
    ):
        owner = int(started.read_text())
        processes = descendants(owner)
        assert len(processes) == 2  # The proxy and its keeper.
        assert list(scratch.glob("sidesign-*"))
        os.kill(owner, signal.SIGKILL)
    deadline = time.monotonic() + 60
    while any(map(is_running, processes)):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    assert not list(scratch.glob("sidesign-*"))
