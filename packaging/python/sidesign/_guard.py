"""The decorator that lets a function run only if sidesign allows the call."""

from __future__ import annotations

import asyncio
import contextlib
import inspect
from collections.abc import (
    AsyncGenerator,
    Callable,
    Generator,
    Mapping,
    Sequence,
)
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from ._arguments import Hide, Uncheckable, encode, for_sidesign_to_mask
from ._check import Decision, Question, uncheckable
from ._function import Call, Function
from ._reply import Error

F = TypeVar("F", bound=Callable[..., Any])


class _Stopped(Error):
    def __init__(self, decision: Decision) -> None:
        super().__init__(decision)
        self.decision = decision

    def __str__(self) -> str:
        return self.decision.message


class Blocked(_Stopped):
    """The function has not run, and the same call would be blocked again."""


class Unavailable(_Stopped):
    """The function has not run, for want of a verdict. It can be tried again."""


def guard(
    *,
    domain: str | None = None,
    task: str | None = None,
    tool: str | None = None,
    private: Sequence[str] = (),
    context: Sequence[str] = (),
    teach: bool = False,
    url: str | None = None,
) -> Callable[[F], F]:
    """Have each call of a function or a generator checked, with its arguments by name.

    `tool` is the function's name by default. The parameters named in `context` are
    neither sent nor judged, like those that a framework injects. See `check` for the rest.
    """

    def decorate(given: F) -> F:
        function = Function(given, private, context)
        question = Question(domain, tool or function.name, task, private, teach, url)
        wrapper = _Gate(function, question).wrapper()
        function.lend_looks(wrapper)
        return cast(F, wrapper)

    return decorate


@dataclass(frozen=True)
class _Snapshot:
    shown: str
    """The arguments that are not private, as JSON."""
    private: Sequence[object]


@dataclass(frozen=True)
class _Gate:
    """Stands between a function and its callers."""

    function: Function
    question: Question

    def wrapper(self) -> Callable[..., object]:
        """Return a function of the same kind, since frameworks call each in its own way."""

        def plain(*args: object, **kwargs: object) -> object:
            call = self.function.complete(args, kwargs)
            copies = self._detached(args, kwargs)
            untouched = self.function.detach(copies, self._look_at(copies).private)
            try:
                return self._run(copies)
            finally:
                call.take_changes(untouched, copies)

        def generator(*args: object, **kwargs: object) -> Generator[Any, Any, Any]:
            return (yield from self._run(self._detached(args, kwargs)))

        async def coroutine(*args: object, **kwargs: object) -> object:
            return await (await self._arun(self._detached(args, kwargs)))

        async def stream(*args: object, **kwargs: object) -> AsyncGenerator[Any, Any]:
            # This is `yield from`, which an async generator may not use.
            inner = await self._arun(self._detached(args, kwargs))
            async with contextlib.aclosing(inner):
                step = inner.asend(None)
                while True:
                    try:
                        item = await step
                    except StopAsyncIteration:
                        return
                    try:
                        sent = yield item
                    except GeneratorExit:
                        raise
                    except BaseException as error:  # noqa: BLE001 (it is passed on)
                        step = inner.athrow(error)
                    else:
                        step = inner.asend(sent)

        if self.function.is_a(inspect.isasyncgenfunction):
            return stream
        if self.function.is_a(inspect.iscoroutinefunction):
            return coroutine
        return generator if self.function.is_a(inspect.isgeneratorfunction) else plain

    def _detached(self, args: Sequence[object], kwargs: Mapping[str, object]) -> Call:
        """A function gets copies, since its caller or another thread may run meanwhile."""
        call = self.function.complete(args, kwargs)
        return self.function.detach(call, self._look_at(call).private)

    def _run(self, call: Call) -> Any:
        before = self._look_at(call)
        return self._obey(self.question.ask(self._encode(call)), before, call)

    async def _arun(self, call: Call) -> Any:
        before = self._look_at(call)
        decision = await asyncio.to_thread(self.question.ask, self._encode(call))
        return self._obey(decision, before, call)

    def _obey(self, decision: Decision, before: _Snapshot, call: Call) -> Any:
        if decision.decision == "block":
            raise Blocked(decision)
        if not decision:
            raise Unavailable(decision)
        if self._look_at(call).shown != before.shown:
            raise Blocked(uncheckable("its arguments changed while they were judged"))
        return self.function.run(*call.args, **call.kwargs)

    def _look_at(self, call: Call) -> _Snapshot:
        private: list[object] = []

        def set_aside(value: object) -> str:
            private.append(value)
            return "null"

        return _Snapshot(self._encode(call, set_aside), private)

    def _encode(self, call: Call, hide: Hide = for_sidesign_to_mask) -> str:
        try:
            return encode(self.function.judged(call), self.question.private, hide)
        except Uncheckable as error:
            raise Blocked(uncheckable(str(error))) from error
