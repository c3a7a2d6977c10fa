"""The folder through which workers pass their results, and which lets a build resume."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# Raise this when decoding, measuring or matching would give another result for the same file.
VERSION = 1


@dataclass(frozen=True)
class Workspace:
    """`memory/` holds small results named by a digest of their inputs; `scratch/` holds the large ones."""

    folder: Path
    rate: int = 16_000
    format: str = "flac"
    keeps_audio: bool = False

    @property
    def settings(self) -> tuple[object, ...]:
        return VERSION, self.rate, self.format, self.keeps_audio

    @property
    def scratch(self) -> Path:
        return self.folder / "scratch"

    def memory(self, key: str) -> Path:
        return self.folder / "memory" / f"{key}.json"

    def audio(self, key: str) -> Path:
        return self.scratch / f"{key}.audio"

    def fingerprints(self, key: str) -> Path:
        return self.scratch / f"{key}.prints"

    def recall(self, key: str) -> Any:
        try:
            return json.loads(self.memory(key).read_bytes())
        except (FileNotFoundError, ValueError):
            return None
