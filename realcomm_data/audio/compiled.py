"""Compiling with numba on first use, so that a process that never listens never imports it."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])
SAMPLES = "Array(int16, 1, 'C', readonly=True)"


def compiled(*signature: str, **options: Any) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        @cache
        def machine_code() -> Any:
            import numba

            return numba.njit(*signature, cache=True, **options)(function)

        return cast(Function, wraps(function)(lambda *arguments: machine_code()(*arguments)))

    return decorate
