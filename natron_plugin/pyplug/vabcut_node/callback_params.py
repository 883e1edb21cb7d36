"""Share Natron's callback parameters with the user: each of them holds only one function name."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

# VabCutMatte exports this namespace, so that Natron can call its functions by name.
temporary_callbacks = SimpleNamespace()
_original_texts: dict[str, str] = {}


def strip_annotations(function: Function) -> Function:
    """Natron checks callbacks with `inspect.getargspec`, which rejects annotated functions."""
    function.__annotations__ = {}
    return function


def evaluate_in_main(text: str) -> Any:
    """Resolve the text of a callback parameter in the same way as Natron."""
    return eval(text, vars(sys.modules["__main__"]))


def intercept_callback(param: Any, handler: Callable[..., bool | None]) -> None:
    """Until `restore_callback`, call `handler`, then the user's callback unless it returned True.

    `handler` must have the parameter names that Natron requires of this callback.
    """
    original_text = param.get()
    if original_text in _original_texts:
        return

    def callback(*arguments: Any) -> None:
        if not handler(*arguments) and original_text.strip():
            evaluate_in_main(original_text.strip())(*arguments)

    vars(callback)["__signature__"] = inspect.signature(strip_annotations(handler))
    name = f"callback{len(_original_texts)}"
    setattr(temporary_callbacks, name, callback)
    _original_texts[f"VabCutMatte.temporary_callbacks.{name}"] = original_text
    param.set(f"VabCutMatte.temporary_callbacks.{name}")


def restore_callback(param: Any) -> None:
    if param.get() in _original_texts:
        param.set(_original_texts[param.get()])
