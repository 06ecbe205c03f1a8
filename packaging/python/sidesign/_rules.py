"""The rules files of a proxy that this module starts."""

from __future__ import annotations

import os
from collections.abc import Sequence

from ._reply import Error

Rules = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
"""A rules file, or several in order."""


def rules_setting(rules: Rules | None) -> dict[str, str]:
    if rules is None:
        return {}
    files = [rules] if isinstance(rules, (str, os.PathLike)) else rules
    names = [os.fspath(file) for file in files]
    if not names or not all(names) or any("," in name for name in names):
        raise Error(
            "rules must be a file or a list of files, with no comma in a path, "
            f"and not {rules!r}"
        )
    return {"SIDESIGN_RULES_FILE": ",".join(names)}
