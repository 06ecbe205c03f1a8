"""The npm packages: the launcher with the module, and one with the program for each target."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping

from archive import File, tarred
from project import ROOT, SUMMARY, Target, Version


def launcher(targets: Iterable[Target], version: Version) -> File:
    """The launcher names only the given targets, since npm would look any other up."""
    files = [
        File(f"{folder}/{path.name}", path.read_bytes(), executable=folder == "bin")
        for folder in ("bin", "lib")
        for path in sorted((ROOT / "packaging/npm" / folder).glob("*.m[jt]s"))
    ]
    module = {"types": "./lib/types.d.mts", "default": "./lib/index.mjs"}
    fields = {
        "bin": {"sidesign": "bin/sidesign.mjs"},
        "types": module["types"],
        "exports": {".": module, "./package.json": "./package.json"},
        "engines": {"node": ">=18"},
        "optionalDependencies": {platform_name(t): version.semver for t in targets},
    }
    return package("sidesign", version, fields, *files)


def platform_package(target: Target, version: Version, program: bytes) -> File:
    fields = {
        "os": [target.node_os],
        "cpu": [target.node_cpu],
        "preferUnplugged": True,  # Yarn would otherwise keep the program in a zip file.
    }
    content = File(target.program, program, executable=True)
    return package(platform_name(target), version, fields, content)


def platform_name(target: Target) -> str:
    return f"@sidesign/cli-{target.node_os}-{target.node_cpu}"


def package(
    name: str, version: Version, fields: Mapping[str, object], *content: File
) -> File:
    manifest = {"name": name, "version": version.semver, "description": SUMMARY}
    text = json.dumps({**manifest, **fields}, indent=2) + "\n"
    return tarred(
        f"{name.lstrip('@').replace('/', '-')}-{version.semver}.tgz",
        [File("package.json", text.encode()), *content],
        prefix="package/",
    )
