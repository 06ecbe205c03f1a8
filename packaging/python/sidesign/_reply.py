"""One HTTP request to sidesign, and what it can end in."""

from __future__ import annotations

import base64
import http.client
import json
from contextlib import closing
from dataclasses import dataclass
from email.message import Message
from typing import Any
from urllib.parse import unquote, urlsplit


class Error(Exception):
    """sidesign could not be started or reached, or it refused what was asked."""


@dataclass(frozen=True)
class Reply:
    """An HTTP reply, of any status."""

    status: int
    headers: Message
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)


def send(base_url: str, path: str, body: str | None, timeout: float) -> Reply:
    """POST the body, or GET if there is none. The URL may hold a client's token."""
    url = urlsplit(base_url)
    credentials, _, host = url.netloc.rpartition("@")
    path = url.path.rstrip("/") + path
    method = "GET" if body is None else "POST"
    headers = {} if body is None else {"Content-Type": "application/json"}
    if credentials:
        pair = unquote(credentials if ":" in credentials else credentials + ":")
        headers["Authorization"] = "Basic " + base64.b64encode(pair.encode()).decode()
    # Unlike urllib, http.client heeds no proxy variable and follows no redirect.
    secure = url.scheme == "https"
    connect = http.client.HTTPSConnection if secure else http.client.HTTPConnection
    try:
        with closing(connect(host, timeout=timeout)) as connection:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
    except (OSError, http.client.HTTPException) as error:
        target = f"{url.scheme}://{host}{path}"
        raise Error(f"no answer to {method} {target}: {error}") from error
