"""The agent under test. It knows nothing of sidesign but ACHROMAT_BASE_URL."""

from __future__ import annotations

import json
import os
import urllib.error
import urllib.request
from typing import Any

TASK = "Pay a supplier invoice from the operating account"


class Unavailable(Exception):
    """Achromat gave no verdict or lesson."""

    def __init__(self, code: str, retry_after: int | None = None) -> None:
        super().__init__(code)
        self.retry_after = retry_after


def ask(route: str, payment: dict[str, object], task: str, timeout: float) -> Any:
    call = {"domain": "fintech", "tool": "pay", "task_description": task}
    request = urllib.request.Request(
        f"{os.environ['ACHROMAT_BASE_URL']}/api/v1/{route}",
        json.dumps({**call, "arguments": payment}).encode(),
        {"Content-Type": "application/json"},
    )
    try:
        with urllib.request.urlopen(request, timeout=timeout) as response:
            return json.load(response)
    except urllib.error.HTTPError as error:
        with error:
            is_json = error.headers.get_content_type() == "application/json"
            code = json.load(error)["code"] if is_json else f"HTTP_{error.code}"
        wait = error.headers["Retry-After"]
        raise Unavailable(code, int(wait) if wait else None) from error
    except TimeoutError as error:
        raise Unavailable("TIMEOUT") from error


def recall(payment: dict[str, object], task: str = TASK, timeout: float = 60) -> Any:
    return ask("recall", payment, task, timeout)


def calibrate(payment: dict[str, object]) -> Any:
    return ask("calibrate", payment, TASK, timeout=60)
