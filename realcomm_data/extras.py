"""Importing the optional dependencies."""

import importlib
import os
from typing import Any

from .findings import UsageError


def require(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise UsageError(
            f'{error.name} is not installed; in your copy of realcomm-data, run: pip install ".[{extra}]"'
        ) from error


def onnx_runtime(extra: str) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    return require("onnxruntime", extra)
