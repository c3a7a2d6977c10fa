"""Importing the optional dependencies."""

import importlib
from typing import Any

from .findings import UsageError


def require(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise UsageError(
            f'{error.name} is not installed; in your copy of realcomm-data, run: pip install ".[{extra}]"'
        ) from error
