"""Reading the arguments of public functions."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

from .findings import UsageError, use_one_of


def listed(values: Any) -> list[Any]:
    """One value or several, as a list."""
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]


def require_choice(name: str, value: object, choices: Iterable[object]) -> None:
    allowed = list(choices)
    if value not in allowed:
        raise UsageError(f'{name} is "{value}"; {use_one_of(value, allowed)}')


def require_positive(name: str, value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise UsageError(f"{name} is {value!r}; use a whole number, 1 or more")
