"""A worker's job: one shard, from its rows and their encoded audio."""

import hashlib
import shutil
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import groupby
from pathlib import Path

import pyarrow as pa
import xxhash

from ..files import digests, quick_digest, read_span, replacing, uncache
from ..findings import DataError
from ..listening.batch import changed_meanwhile
from ..listening.workspace import Workspace
from ..release.shards import Shard, write_shard

# A row's batch, its input file, and its encoded audio's position in the batch (None: it is the input), size and digest.
Stored = tuple[str, str, tuple[int | None, int, str]]


@dataclass(frozen=True)
class ShardPlan:
    key: str
    path: str
    domain: str
    split: str
    condition: str | None
    rows: bytes  # an Arrow stream, since a pickled slice would carry its whole table
    schema: pa.Schema
    audio: list[Stored]
    workspace: Workspace


def find_written(task: tuple[str, Workspace, Path]) -> Shard | None:
    """The shard with this key, if an earlier build left it whole."""
    key, workspace, release = task
    if known := workspace.recall(key):
        for folder in (workspace.scratch, release):
            if (path := folder / known["shard"]["path"]).is_file():
                is_whole = quick_digest(path) == known["quick"]
                uncache(path)
                return Shard(**known["shard"]) if is_whole else None
    return None


def write_planned(plan: ShardPlan) -> Shard:
    space, rows = plan.workspace, pa.ipc.open_stream(plan.rows).read_all()
    with replacing(space.scratch / plan.path) as path:
        write_shard(path, rows, _stored(space, plan.audio), plan.schema)
        size, (strong, quick) = path.stat().st_size, digests(path, hashlib.sha256(), xxhash.xxh3_128())
    shard = Shard(plan.path, plan.domain, plan.split, plan.condition, len(rows), size, strong)
    space.remember(plan.key, {"shard": asdict(shard), "quick": quick})
    return shard


def _stored(space: Workspace, places: list[Stored]) -> Iterator[memoryview]:
    for batch, clips in groupby(places, lambda place: place[0]):
        stored = memoryview(pa.memory_map(str(space.audio(batch))).read_buffer())
        for _, file, (at, size, checksum) in clips:
            clip = memoryview(read_span(file, 0, size)) if at is None else stored[at : at + size]
            if xxhash.xxh3_128_hexdigest(clip) == checksum:
                yield clip
            elif at is None:
                raise changed_meanwhile(file)
            else:  # A power cut can leave a resumed build with files that were never flushed.
                shutil.rmtree(space.scratch, ignore_errors=True)
                raise DataError.of("work-damaged", "an interrupted build left damaged work, now removed; run it again")
