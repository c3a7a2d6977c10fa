"""The folder through which workers pass their results, and which lets a build resume."""

import json
import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..files import quick_digest, write_file
from ..randomness import digest

# Raise this when decoding, measuring or matching would give another result for the same file.
VERSION = 3


@dataclass(frozen=True)
class Workspace:
    """Results are named by a digest of their inputs. Those in `memory/` outlast a build; those in `scratch/` do not."""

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
        return self.folder / "memory" / f"{key}.result"

    def audio(self, key: str) -> Path:
        return self.scratch / f"{key}.audio"

    def fingerprints(self, key: str) -> Path:
        return self.memory(key).with_suffix(".prints")

    @contextmanager
    def trail(self) -> Iterator[Callable[[str], None]]:
        """Keep a note of the file in hand, which outlasts a crash. It is a digest: names stay out of a release."""
        self.scratch.mkdir(parents=True, exist_ok=True)
        with (path := self.scratch / f"{secrets.token_hex(8)}.trail").open("wb", buffering=0) as note:

            def mark(file: str) -> None:
                note.seek(0)
                note.write(digest(file).encode())

            try:
                yield mark
            finally:
                path.unlink(missing_ok=True)

    def left_in_hand(self, files: Iterable[str]) -> list[str]:
        """Which of these files workers were reading when they died. The notes are used up."""
        notes = set()
        for path in self.scratch.glob("*.trail"):
            notes.add(path.read_text())
            path.unlink()
        return [file for file in files if notes and digest(file) in notes]

    def remember(self, key: str, result: object) -> None:
        content = json.dumps(result).encode()
        write_file(self.memory(key), quick_digest(key.encode() + content).encode() + b"\n" + content)

    def recall(self, key: str) -> Any:
        """None if it is absent or damaged."""
        try:
            checksum, _, content = self.memory(key).read_bytes().partition(b"\n")
        except FileNotFoundError:
            return None
        return json.loads(content) if checksum == quick_digest(key.encode() + content).encode() else None
