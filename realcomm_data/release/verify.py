"""Checking that a release's files are the ones that were built."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml

from ..files import PathLike, sha256
from ..findings import Finding
from ..progress import progress
from .card import listed_files
from .manifest import CARD, MANIFEST, read_manifest
from .shards import Shard, damaged


def verify_release(folder: PathLike) -> list[Finding]:
    """Each shard against its checksum, and the card's list of files against the manifest's."""
    shards = read_manifest(folder).shards
    findings = verify_shards(shards, lambda shard: Path(folder, shard.path))
    try:
        card_fits = listed_files(Path(folder, CARD).read_text(encoding="utf-8-sig")) == {s.path for s in shards}
    except (OSError, ValueError, LookupError, TypeError, StopIteration, yaml.YAMLError):
        card_fits = False
    if not card_fits:
        message = f"{CARD} is missing or does not list the shards that {MANIFEST} does; build the release again"
        findings.append(Finding("release-damaged", message, paths=(CARD,)))
    return findings


def verify_shards(shards: list[Shard], fetch: Callable[[Shard], Path]) -> list[Finding]:
    def check(shard: Shard) -> Finding | None:
        if not (path := fetch(shard)).is_file():
            return damaged(shard, "is missing")
        return None if sha256(path) == shard.sha256 else damaged(shard, "does not match its checksum")

    with ThreadPoolExecutor(4) as threads:
        return list(filter(None, progress("Verifying", len(shards), "shard", threads.map(check, shards))))
