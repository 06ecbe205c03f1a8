"""What agent frameworks give a tool beside the model's arguments.

Classes are known by their package and name, so that no framework is imported.
"""

from __future__ import annotations

import inspect
import re
import types
from typing import Annotated, Union, get_args, get_origin

_INJECTED = {
    ("agents", "RunContextWrapper"),
    ("fastmcp", "Context"),
    ("langchain_core", "BaseCallbackManager"),
    ("langchain_core", "BaseRunManager"),
    ("langchain_core", "InjectedToolArg"),  # InjectedState and its like derive from it.
    ("langchain_core", "RunnableConfig"),
    ("langgraph", "Runtime"),
    ("langgraph", "ToolRuntime"),
    ("mcp", "Context"),
    ("pydantic_ai", "RunContext"),
}

# FastMCP fills a parameter whose default is Depends(…), CurrentHeaders() or the like.
_DEPENDENCIES = {("docket", "Dependency"), ("uncalled_for", "Dependency")}

_MESSAGES = {("langchain_core", "BaseMessage")}


def is_injected_parameter(parameter: inspect.Parameter) -> bool:
    is_dependency = _derives(type(parameter.default), _DEPENDENCIES)
    return is_dependency or _is_injected_hint(parameter.annotation)


def is_injected_value(value: object) -> bool:
    return _derives(type(value), _INJECTED)


def is_conversation(value: object) -> bool:
    """Tell whether a value is a conversation's message, or could lead to one."""
    return _derives(type(value), _INJECTED | _MESSAGES)


def _is_injected_hint(hint: object) -> bool:
    if isinstance(hint, str):  # It names something that the function's module lacks.
        return bool(re.search(r"\b(Injected(State|Store|Tool)|RunnableConfig\b)", hint))
    origin, parts = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return any(_is_injected_hint(p) for p in parts if not isinstance(p, str))
    if origin in (Union, types.UnionType):
        return all(_is_injected_hint(p) for p in parts if p is not types.NoneType)
    kind = origin or hint
    return _derives(kind if isinstance(kind, type) else type(kind), _INJECTED)


def _derives(kind: type, classes: set[tuple[str, str]]) -> bool:
    return any(
        (base.__module__.partition(".")[0], base.__name__) in classes
        for base in kind.__mro__
    )
