"""The decorator that lets a function run only on a verified ALLOW."""

from __future__ import annotations

import asyncio
import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar, cast

from ._check import Decision, check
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
    domain: str,
    task: str,
    tool: str | None = None,
    private: Sequence[str] = (),
    teach: bool = False,
    url: str | None = None,
) -> Callable[[F], F]:
    """Have each call of a sync or async function checked, with its arguments by name.

    `tool` is the function's name by default. See `check` for the rest.
    """

    def decorate(function: F) -> F:
        signature = inspect.signature(function)
        _check_private(signature, private)
        is_method = "." in function.__qualname__.split("<locals>.")[-1]

        def decide(args: Sequence[object], kwargs: Mapping[str, object]) -> None:
            decision = check(
                domain=domain,
                tool=tool or function.__name__,
                task=task,
                arguments=_by_name(signature.bind(*args, **kwargs), is_method, private),
                private=private,
                teach=teach,
                url=url,
            )
            if decision.decision == "block":
                raise Blocked(decision)
            if not decision:
                raise Unavailable(decision)

        @functools.wraps(function)
        def guarded(*args: object, **kwargs: object) -> object:
            decide(args, kwargs)
            return function(*args, **kwargs)

        @functools.wraps(function)
        async def guarded_async(*args: object, **kwargs: object) -> object:
            await asyncio.to_thread(decide, args, kwargs)
            return await function(*args, **kwargs)

        is_async = inspect.iscoroutinefunction(function)
        return cast(F, guarded_async if is_async else guarded)

    return decorate


def _check_private(signature: inspect.Signature, private: Sequence[str]) -> None:
    """A mistyped pointer would send what was meant to stay."""
    if any(p.kind is p.VAR_KEYWORD for p in signature.parameters.values()):
        return
    for pointer in private:
        if not any(
            f"{pointer}/".startswith(f"/{n}/") for n in [*signature.parameters, "*"]
        ):
            known = ", ".join(f"/{name}" for name in signature.parameters)
            raise Error(f"private must list pointers into {known}, and not {pointer!r}")


def _by_name(
    bound: inspect.BoundArguments, is_method: bool, private: Sequence[str]
) -> dict[str, object]:
    bound.apply_defaults()
    arguments: dict[str, object] = {}
    for position, (name, value) in enumerate(bound.arguments.items()):
        is_rest = bound.signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD
        is_named = any(f"{pointer}/".startswith(f"/{name}/") for pointer in private)
        if is_rest and not is_named and arguments.keys().isdisjoint(value):
            arguments.update(value)
        elif position > 0 or not is_method or name not in ("self", "cls"):
            arguments[name] = value
    return arguments
