"""What the frameworks' adapters share."""

from __future__ import annotations

import asyncio
import copy
import logging
from collections.abc import Mapping
from typing import Any

from ._check import Decision, check, undecided
from ._reply import Error


class ModelCall:
    """A model's tool call, for sidesign's rules to decide."""

    def __init__(
        self, tool: str, arguments: Mapping[str, Any], url: str | None
    ) -> None:
        self._tool = tool
        self._url = url
        self.arguments = copy.deepcopy(dict(arguments))
        """What is judged. The tool runs on this, since others can reach the original."""

    def decide(self) -> Decision:
        """A refused check stops the call too, and is logged: a model may not pass it on."""
        try:
            return check(tool=self._tool, arguments=self.arguments, url=self._url)
        except Error as error:
            log = logging.getLogger("sidesign")
            log.error("cannot check the tool %r: %s", self._tool, error)
            return undecided(str(error))

    async def adecide(self) -> Decision:
        return await asyncio.to_thread(self.decide)
