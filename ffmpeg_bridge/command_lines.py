"""Builds command lines for users to read and to run."""

import re
import shlex
import sys
from collections.abc import Iterable, Mapping
from typing import Any

# The fields of `Settings` that determine the matte. Each has an option of the same name.
MATTE_FIELDS = (
    "method",
    "preset",
    "subject",
    "variant",
    "model",
    "detector",
    "device",
    "grow",
    "feather",
    "harden",
)
WINDOWS_PLAIN_ARGUMENT = re.compile(r"[\w:\\/.=+-]+")


def format_options(options: Mapping[str, Any]) -> list[str]:
    """`options` has each one's value, or list of values, by its name."""
    return [
        argument
        for name, value in options.items()
        for each in (value if isinstance(value, list | tuple) else [value])
        for argument in (f"--{name}", str(each))
    ]


def quote_command(arguments: Iterable[str]) -> str:
    """For a POSIX shell or, on Windows, for PowerShell."""
    if sys.platform != "win32":
        return shlex.join(arguments)
    return " ".join(map(_quote_for_powershell, arguments))


def _quote_for_powershell(argument: str) -> str:
    if WINDOWS_PLAIN_ARGUMENT.fullmatch(argument):
        return argument
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", argument) + "'"
