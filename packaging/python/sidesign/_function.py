"""What a guarded callable is, and which of the values in a call to it are judged."""

from __future__ import annotations

import copy
import dataclasses
import functools
import inspect
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from typing import Any, NamedTuple

from ._frameworks import is_injected_parameter, is_injected_value
from ._pointers import fold, parse
from ._reply import Error
from ._shapes import check_private, resolve


class Call(NamedTuple):
    args: Sequence[object]
    kwargs: Mapping[str, object]

    def take_changes(self, before: Call, after: Call) -> None:
        """Change each value as the function has changed its copy."""
        values = ([*c.args, *c.kwargs.values()] for c in (self, before, after))
        for own, old, new in zip(*values, strict=True):
            if new is not own and _differ(old, new):
                _overwrite(own, new)


def _differ(old: object, new: object) -> bool:
    try:
        return old != new
    except (TypeError, ValueError, RuntimeError):  # An array has no one answer.
        return True


def _overwrite(own: Any, new: Any) -> None:
    if isinstance(own, list):
        own[:] = new
    elif isinstance(own, (MutableMapping, set)):
        own.clear()
        own.update(new)
    elif isinstance(own, tuple):
        for own_item, new_item in zip(own, new, strict=True):
            if new_item is not own_item:
                _overwrite(own_item, new_item)
    elif dataclasses.is_dataclass(own):
        for field in dataclasses.fields(own):
            object.__setattr__(own, field.name, getattr(new, field.name))
    elif hasattr(own, "__dict__"):
        vars(own).update(vars(new))


class Function:
    """A function, a method, a `functools.partial` or an object with `__call__`."""

    def __init__(
        self, given: Callable[..., Any], private: Sequence[str], context: Sequence[str]
    ) -> None:
        self._given = given
        # What a partial has bound is part of the call, so it is judged too.
        self._args: tuple[object, ...] = ()
        self._kwargs: dict[str, object] = {}
        inner = given
        while isinstance(inner, functools.partial):
            self._args = (*inner.args, *self._args)
            self._kwargs = {**inner.keywords, **self._kwargs}
            inner = inner.func
        self.run = inner
        self.name: str = getattr(
            given, "__name__", getattr(inner, "__name__", type(inner).__name__)
        )
        self._code = inner if hasattr(inner, "__name__") else inner.__call__  # type: ignore[operator]
        self._signature = inspect.signature(inner)
        self._context = context
        self._pointed_at = {parse(pointer)[0] for pointer in private}
        self._check_context()
        # What is inside a context is never sent, so it cannot be what a pointer means.
        parameters = [
            p.replace(annotation=p.empty)
            if p.name in context or is_injected_parameter(p)
            else p
            for p in self._parameters()
        ]
        check_private(parameters, private)

    def is_a(self, test: Callable[[object], bool]) -> bool:
        """Apply one of `inspect`'s tests, such as `iscoroutinefunction`."""
        return test(self.run) or test(type(self.run).__call__)

    def lend_looks(self, wrapper: Callable[..., Any]) -> None:
        """Give a wrapper the name, text and signature that frameworks read."""
        functools.update_wrapper(wrapper, self._code)
        if self._code is not self._given:
            signature = inspect.signature(self._given)
            wrapper.__name__ = self.name
            wrapper.__doc__ = wrapper.__doc__ or self.run.__doc__
            wrapper.__dict__["__signature__"] = signature
            wrapper.__annotations__ = {
                name: hint
                for name, hint in wrapper.__annotations__.items()
                if name in signature.parameters or name == "return"
            }

    def complete(self, args: Sequence[object], kwargs: Mapping[str, object]) -> Call:
        """Return the call that `run` is to get."""
        return Call((*self._args, *args), {**self._kwargs, **kwargs})

    def judged(self, call: Call) -> dict[str, object]:
        """Return a call's arguments by name, with defaults and without context."""
        bound = self._signature.bind(*call.args, **call.kwargs)
        bound.apply_defaults()
        arguments: dict[str, object] = {}
        for name, value in bound.arguments.items():
            if self._is_context(name, value):
                continue
            if self._signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
                value = {
                    key: item
                    for key, item in value.items()
                    if key not in self._context and not is_injected_value(item)
                }
                is_named = fold(name) in self._pointed_at
                if not is_named and arguments.keys().isdisjoint(value):
                    arguments.update(value)
                    continue
            arguments[name] = value
        return arguments

    def detach(self, call: Call, private: Sequence[object]) -> Call:
        """Return a call with copies of the judged values, out of the caller's reach."""
        bound = self._signature.bind(*call.args, **call.kwargs)
        named = [*bound.arguments.items(), *call.kwargs.items()]
        left_out = [value for name, value in named if self._is_context(name, value)]
        kept = {id(value): value for value in [*private, *left_out]}

        def copied(value: object) -> object:
            try:
                return copy.deepcopy(value, kept.copy())
            except (TypeError, copy.Error):
                return value  # Such as a mapping proxy. It is compared after the check.

        kwargs = {name: copied(value) for name, value in call.kwargs.items()}
        return Call([copied(value) for value in call.args], kwargs)

    def _is_context(self, name: str, value: object) -> bool:
        return name in self._left_out or is_injected_value(value)

    @functools.cached_property
    def _left_out(self) -> set[str]:
        """This waits for the first call, since a hint may name what is defined later."""
        names = {p.name for p in self._parameters() if is_injected_parameter(p)}
        first = next(iter(self._signature.parameters), None)
        qualified: str = getattr(self._code, "__qualname__", "")
        is_unbound = not inspect.ismethod(self._code)
        is_method = is_unbound and "." in qualified.split("<locals>.")[-1]
        if is_method and first in ("self", "cls"):
            names.add(first)
        return names | set(self._context)

    def _parameters(self) -> list[inspect.Parameter]:
        namespace = getattr(inspect.unwrap(self._code), "__globals__", {})
        return [
            parameter.replace(annotation=resolve(parameter.annotation, namespace))
            for parameter in self._signature.parameters.values()
        ]

    def _check_context(self) -> None:
        parameters = self._signature.parameters
        takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
        if isinstance(self._context, str):
            raise Error(f"context must be a list, such as [{self._context!r}]")
        for name in self._context:
            if name not in parameters and not (takes_any and name.isidentifier()):
                known = ", ".join(parameters)
                raise Error(f"context must list names among {known}, and not {name!r}")
