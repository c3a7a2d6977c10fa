"""release.json: what a release holds, and the metadata of its rows."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from ..files import PathLike
from ..findings import DataError, UsageError
from ..schema import DOMAINS, SPLITS
from .shards import Shard, joined_rows, read_shard_rows

FORMAT_VERSION = 1
MANIFEST = "release.json"
CARD = "README.md"
CONFIGS = {"call": ("call",), "digital": ("digital",), "all": DOMAINS}


@dataclass(frozen=True)
class Manifest:
    recipe: dict[str, Any]
    shards: list[Shard]  # in the order that `load_dataset` reads them
    audit: dict[str, Any]  # counts and figures only: no path, and no id of a row

    @property
    def sample_rate(self) -> int:
        return self.recipe["audio"]["sample_rate"]

    def select(self, config: str = "all", split: str | None = None) -> list[Shard]:
        return [s for s in self.shards if s.domain in CONFIGS[config] and split in (None, s.split)]

    def splits(self, config: str = "all") -> list[str]:
        return [split for split in SPLITS if self.select(config, split)]

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}, indent=1, ensure_ascii=False) + "\n"


def is_release(folder: PathLike) -> bool:
    return Path(folder, MANIFEST).is_file()


def read_manifest(folder: PathLike) -> Manifest:
    path = Path(folder, MANIFEST)
    if not path.is_file():
        raise UsageError(f"{folder} is not a release: it has no {MANIFEST}. Make one with `realcomm build`")
    try:
        stored = json.loads(path.read_bytes())
        if (version := stored["format_version"]) <= FORMAT_VERSION:
            return Manifest(stored["recipe"], [Shard(**shard) for shard in stored["shards"]], stored["audit"])
    except (ValueError, KeyError, TypeError) as error:
        message = f"{path} is damaged ({error}); copy the release again, or build it into a new folder"
        raise DataError.of("release-damaged", message) from error
    message = f"{path} has format version {version}, and this realcomm-data reads up to {FORMAT_VERSION}; upgrade it"
    raise DataError.of("release-version", message)


def read_rows(folder: PathLike, shards: Sequence[Shard] | None = None) -> pd.DataFrame:
    """Every column but the audio, in shard order, with `label` by name and with `split`."""
    shards = read_manifest(folder).shards if shards is None else shards
    return joined_rows([read_shard_rows(Path(folder), shard) for shard in shards], shards)
