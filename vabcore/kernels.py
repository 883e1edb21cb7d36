"""Decorators for the loops that NumPy cannot express: compiled on first use, and cached on disk.

The cache is only an optimisation. If it is unwritable or corrupt, the kernel is compiled again.
"""

import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from numba import njit
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.serialize import dumps


class _ChecksummedSerializer(CompileResultCacheImpl):
    """Loading corrupt object code would crash the process, so each entry carries a CRC."""

    def reduce(self, compiled: Any) -> tuple[int, bytes]:
        data = dumps(super().reduce(compiled))
        return zlib.crc32(data), data

    def rebuild(self, target_context: Any, payload: tuple[int, bytes]) -> Any:
        checksum, data = payload
        if zlib.crc32(data) != checksum:
            raise ValueError("checksum mismatch in the kernel cache")
        return super().rebuild(target_context, pickle.loads(data))


class _FaultTolerantCache(FunctionCache):
    _impl_class = _ChecksummedSerializer

    def load_overload(self, argument_types: Any, target_context: Any) -> Any:
        try:
            compiled = super().load_overload(argument_types, target_context)
        except Exception:  # unpickling corrupt data can raise any exception
            with suppress(OSError):
                self.flush()  # so that the recompiled kernel can be saved
            return None
        # Two processes that save different signatures at once can pick the same file name.
        return compiled if compiled and compiled.signature.args == argument_types else None

    def save_overload(self, argument_types: Any, compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(argument_types, compiled)


def allocating_kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """`numba.njit` that releases the GIL. Use it bare, or call it with Numba's options."""
    if function is None:
        return partial(allocating_kernel, **options)
    # The first run waits for the compiler, so wrappers that are never called are not built.
    options |= {"nogil": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
    dispatcher: Any = njit(function, **options)
    with suppress(RuntimeError, OSError):  # no cache directory is writable
        dispatcher._cache = _FaultTolerantCache(function)
    return dispatcher


# Compiles a third faster, for a function that only fills the arrays that it is given.
kernel: Callable[..., Any] = partial(allocating_kernel, _nrt=False, no_rewrites=True)
