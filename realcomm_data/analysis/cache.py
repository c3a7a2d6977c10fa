"""Measurements kept between runs, by model and audio hash."""

import json
import os
import secrets
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..files import PathLike
from ..randomness import digest

# Raise it when a measurement changes, so that earlier values are not served.
VERSION = 1


def cache_folder(chosen: PathLike | None = None) -> Path:
    if chosen is not None:
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "realcomm-data")


class Cache:
    """Each run appends to a file of its own, so runs can share a folder and a kill costs one line at most."""

    def __init__(self, folder: Path, metric: str, model: str) -> None:
        self._folder = folder / f"{metric}-{digest(VERSION, model)}"
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # It can hold transcripts and voiceprints.
        self._file = self._folder / f"{secrets.token_hex(8)}.jsonl"

    def read(self, keys: set[str]) -> dict[str, Any]:
        found = {}
        for path in sorted(self._folder.glob("*.jsonl")):
            with path.open("rb") as file:
                for line in file:
                    with suppress(ValueError, TypeError):  # A torn line is measured again.
                        key, value = json.loads(line)
                        if key in keys:
                            found[key] = value
        return found

    def add(self, values: dict[str, Any]) -> None:
        with self._file.open("a", encoding="ascii") as file:
            file.writelines(json.dumps(item) + "\n" for item in values.items())
