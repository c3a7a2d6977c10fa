"""Checking that a release's files are the ones that were built."""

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

    def check(shard: Shard) -> Finding | None:
        if not (path := Path(folder, shard.path)).is_file():
            return damaged(shard, "is missing")
        return None if sha256(path) == shard.sha256 else damaged(shard, "does not match its checksum")

    with ThreadPoolExecutor(4) as threads:
        findings = list(filter(None, progress("Verifying", len(shards), "shard", threads.map(check, shards))))
    try:
        card_fits = listed_files(Path(folder, CARD).read_text(encoding="utf-8-sig")) == {s.path for s in shards}
    except (OSError, ValueError, LookupError, TypeError, StopIteration, yaml.YAMLError):
        card_fits = False
    if not card_fits:
        message = f"{CARD} is missing or does not list the shards that {MANIFEST} does; build the release again"
        findings.append(Finding("release-damaged", message, paths=(CARD,)))
    return findings
