"""The files of every target, with a stand-in for the program, and the version."""

from __future__ import annotations

import base64
import csv
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path
from typing import Any

import pytest
from support import SOURCE, run

# For each target: a platform that pip should match, and npm's os and cpu.
TARGETS = [
    ("linux/amd64", "manylinux_2_17_x86_64", "linux", "x64"),
    ("linux/amd64", "musllinux_1_2_x86_64", "linux", "x64"),
    ("linux/arm64", "manylinux_2_17_aarch64", "linux", "arm64"),
    ("linux/arm64", "musllinux_1_2_aarch64", "linux", "arm64"),
    ("darwin/amd64", "macosx_13_0_x86_64", "darwin", "x64"),
    ("darwin/arm64", "macosx_15_0_arm64", "darwin", "arm64"),
    ("windows/amd64", "win_amd64", "win32", "x64"),
    ("windows/arm64", "win_arm64", "win32", "arm64"),
]

# Its programs are the names of their targets, after a Mach-O header that asks for macOS 13.
STAND_IN_GO = r"""#!/bin/sh
while [ "$1" != -o ]; do shift; done
printf '\317\372\355\376%28s2\0\0\0%8s\0\0\15\0%s' "" "" "$GOOS/$GOARCH" >"$2"
"""


def release(out: Path, *args: str, source: Path = SOURCE) -> set[str]:
    go = out.parent / "go"
    go.write_text(STAND_IN_GO)
    go.chmod(0o755)
    env = {**os.environ, "PATH": f"{go.parent}:{os.environ['PATH']}"}
    run(sys.executable, source / "packaging/release.py", "--out", out, *args, env=env)
    return {path.name for path in out.iterdir()}


def manifest(tarball: Path) -> Any:
    return json.loads(run("tar", "-xOf", tarball, "package/package.json"))


@pytest.fixture(scope="module")
def dist(tmp_path_factory: pytest.TempPathFactory) -> Path:
    out = tmp_path_factory.mktemp("release") / "dist"
    assert len(release(out, "--version", "v2.0.0-rc.1")) == 6 * 3 + 3
    return out


@pytest.mark.parametrize(("target", "platform", "system", "cpu"), TARGETS)
def test_pip_and_npm_pick_the_targets_program(
    dist: Path, tmp_path: Path, target: str, platform: str, system: str, cpu: str
) -> None:
    name = "sidesign.exe" if system == "win32" else "sidesign"
    pip = f"-m pip install --no-index --only-binary :all: --platform {platform} sidesign==2.0.0rc1"
    run(sys.executable, *pip.split(), "--find-links", dist, "--target", tmp_path)
    (tmp_path / "package.json").write_text("{}")
    npm = f"npm install --offline --save-optional --os {system} --cpu {cpu}"
    run(*npm.split(), *dist.glob("*.tgz"), cwd=tmp_path)
    [archive] = dist.glob(f"sidesign_2.0.0-rc.1_{target.replace('/', '_')}.*")
    shutil.unpack_archive(archive, tmp_path / "archive")

    [from_npm] = tmp_path.glob(f"node_modules/@sidesign/*/{name}")
    assert from_npm.parent.name == f"cli-{system}-{cpu}"
    for program in [tmp_path / "bin" / name, from_npm, tmp_path / "archive" / name]:
        assert program.read_bytes().endswith(target.encode())
        assert system == "win32" or os.access(program, os.X_OK)
    found = run(
        sys.executable, "-c", "import sidesign; print(sidesign.__file__)", cwd=tmp_path
    )
    assert found == f"{tmp_path}/sidesign/__init__.py\n"


def test_an_archive_has_no_dead_link(dist: Path, tmp_path: Path) -> None:
    [archive] = dist.glob("*_linux_amd64.tar.gz")
    shutil.unpack_archive(archive, tmp_path)
    links = [
        (page, name, anchor)
        for page in tmp_path.rglob("*.md")
        for name, anchor in re.findall(
            r"\]\((?!https?:)([^)#]*)#?(.*?)\)", page.read_text("utf-8")
        )
    ]
    assert len(links) > 100
    for page, name, anchor in links:
        target = page.parent / name if name else page
        assert target.exists(), (page.name, name)
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
            anchors = [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
            assert anchor in anchors, (page.name, name, anchor)


def test_each_wheel_records_its_files_and_tags(dist: Path) -> None:
    info = "sidesign-2.0.0rc1.dist-info"
    wheels = list(dist.glob("*.whl"))
    assert len(wheels) == 6
    for path in wheels:
        with zipfile.ZipFile(path) as wheel:
            files = {name: wheel.read(name) for name in wheel.namelist()}
        *rows, last = csv.reader(files.pop(f"{info}/RECORD").decode().splitlines())
        assert last == [f"{info}/RECORD", "", ""]
        assert [row[0] for row in rows] == list(files)
        for name, digest, size in rows:
            decoded = base64.urlsafe_b64decode(digest.removeprefix("sha256=") + "=")
            assert decoded == hashlib.sha256(files[name]).digest()
            assert int(size) == len(files[name])
        for platform in path.stem.split("-")[-1].split("."):
            assert f"\nTag: py3-none-{platform}\n".encode() in files[f"{info}/WHEEL"]
        assert "sidesign/py.typed" in files
        assert b"Requires-Dist" not in files[f"{info}/METADATA"]


def test_npm_packages_have_exact_versions_and_no_scripts(dist: Path) -> None:
    manifests = {m["name"]: m for m in map(manifest, dist.glob("*.tgz"))}
    assert not any("scripts" in m for m in manifests.values())
    launcher = manifests.pop("sidesign")
    assert launcher["optionalDependencies"] == dict.fromkeys(manifests, "2.0.0-rc.1")


def test_the_manuals_npm_line_works_as_written(dist: Path, tmp_path: Path) -> None:
    page = (SOURCE / "docs/install.md").read_text(encoding="utf-8")
    [line] = re.findall("`(npm install .+?)`", page)
    (tmp_path / "package.json").write_text("{}")
    shutil.copytree(dist, tmp_path / "dist")
    # npm hands a path that looks like OWNER/REPOSITORY to git, even when offline.
    env = {**os.environ, "npm_config_git": "false"}
    run("sh", "-ec", line, cwd=tmp_path, env=env)
    assert (tmp_path / "node_modules/.bin/sidesign").exists()


def test_later_npm_installs_need_no_registry(dist: Path, tmp_path: Path) -> None:
    (tmp_path / "package.json").write_text("{}")
    offline = ["--offline", "--cache", str(tmp_path / "cache")]
    run(
        "npm", "install", *offline, "--save-optional", *dist.glob("*.tgz"), cwd=tmp_path
    )
    lock = json.loads((tmp_path / "package-lock.json").read_text())["packages"]
    sources = [entry["resolved"] for name, entry in lock.items() if name]
    assert [source.split(":")[0] for source in sources] == ["file"] * 7
    shutil.rmtree(tmp_path / "cache")
    run("npm", "ci", *offline, cwd=tmp_path)
    assert len(list(tmp_path.glob("node_modules/@sidesign/*"))) == 1


def test_a_release_is_reproducible(dist: Path, tmp_path: Path) -> None:
    release(tmp_path / "dist", "--version", "2.0.0rc1")
    again = (tmp_path / "dist/checksums.txt").read_text()
    assert again == (dist / "checksums.txt").read_text()


def test_a_release_replaces_the_last_and_nothing_else(tmp_path: Path) -> None:
    out = tmp_path / "dist"
    release(out, "--version", "1.0.0")
    (out / "sidesign-notes.txt").touch()
    assert release(out, "darwin/arm64", "--version", "1.0.1") == {
        "checksums.txt",
        "sidesign-notes.txt",
        "sidesign-1.0.1.tar.gz",
        "sidesign-1.0.1.tgz",
        "sidesign-cli-darwin-arm64-1.0.1.tgz",
        "sidesign-1.0.1-py3-none-macosx_13_0_arm64.whl",
        "sidesign_1.0.1_darwin_arm64.tar.gz",
    }
    wanted = manifest(out / "sidesign-1.0.1.tgz")["optionalDependencies"]
    assert wanted == {"@sidesign/cli-darwin-arm64": "1.0.1"}


@pytest.mark.parametrize(
    ("change", "version"),
    [
        ("true", "1.2.4.dev1"),
        ("git tag v1.3.0-beta.2", "1.3.0b2"),
        ("git tag v1.3.0-rc.1; git tag v1.3.0", "1.3.0"),
        ("git tag -d v1.2.3", "0.0.0.dev2"),
    ],
)
def test_the_source_distribution_has_gits_version_and_files(
    tmp_path: Path, change: str, version: str
) -> None:
    clone = tmp_path / "clone"
    run("git", "clone", "--quiet", SOURCE, clone)
    run("sh", "-ec", f"{change}; touch internal/stray.pem", cwd=clone)
    release(tmp_path / "dist", "host", source=clone)
    with tarfile.open(tmp_path / f"dist/sidesign-{version}.tar.gz") as sdist:
        names = {name.partition("/")[2] for name in sdist.getnames()}
    assert names == {"PKG-INFO", *run("git", "ls-files", cwd=clone).splitlines()}


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["plan9/amd64"], "no target 'plan9/amd64': use host, linux/amd64"),
        (["--version", "1.2"], "'1.2' is not a version for both pip and npm"),
        (["--binary", "sidesign"], "--binary needs exactly one target"),
        (["host"], "building sidesign needs git on the PATH"),
    ],
)
def test_a_bad_call_says_why(tmp_path: Path, args: list[str], message: str) -> None:
    done = subprocess.run(
        [sys.executable, SOURCE / "packaging/release.py", "--out", tmp_path, *args],
        env={"PATH": str(tmp_path)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode != 0
    assert message in done.stderr
    assert "Traceback" not in done.stderr
