"""The bundled JSON Schemas and recipes. Columns are defined there and nowhere else."""

import json
from functools import cache
from pathlib import Path
from typing import Any

SPLITS = ("train", "dev", "test")
LABELS = ("spoof", "bonafide")
DOMAINS = ("digital", "call")
CONFIGURATIONS = ("ota_handset", "ota_speakerphone", "ltm")


def bundled(relative: str) -> Path:
    """A file of schemas/ or recipes/: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    return (package if (package / "schemas").is_dir() else package.parent) / relative


@cache
def load_schema(name: str) -> dict[str, Any]:
    return json.loads(bundled(f"schemas/{name}.schema.json").read_text(encoding="utf-8"))


def columns(name: str) -> dict[str, dict[str, Any]]:
    return load_schema(name)["properties"]
