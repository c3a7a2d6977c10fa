"""A worker's job: one shard, from its rows and their encoded audio."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import groupby
from pathlib import Path

import pyarrow as pa
import xxhash

from ..files import quick_digest, replacing, write_file
from ..findings import DataError
from ..listening.workspace import Workspace
from ..release.shards import Shard, write_shard


@dataclass(frozen=True)
class ShardPlan:
    key: str
    path: str
    domain: str
    split: str
    condition: str | None
    rows: bytes  # an Arrow stream, since a pickled slice would carry its whole table
    schema: pa.Schema
    audio: list[tuple[str, tuple[int, int, str]]]  # each row's batch, and its position, size and checksum there
    workspace: Workspace


def find_written(task: tuple[str, Workspace, Path]) -> Shard | None:
    """The shard with this key, if an earlier build left it whole."""
    key, workspace, release = task
    if known := workspace.recall(key):
        for folder in (workspace.scratch, release):
            if (path := folder / known["shard"]["path"]).is_file():
                return Shard(**known["shard"]) if quick_digest(path) == known["quick"] else None
    return None


def write_planned(plan: ShardPlan) -> Shard:
    space, rows = plan.workspace, pa.ipc.open_stream(plan.rows).read_all()
    with replacing(space.scratch / plan.path) as path:
        write_shard(path, rows, _stored(space, plan.audio), plan.schema)
        with pa.memory_map(str(path)) as file:
            data = file.read_buffer()
            size, strong, quick = data.size, hashlib.sha256(data).hexdigest(), xxhash.xxh3_128_hexdigest(data)
            del data
    shard = Shard(plan.path, plan.domain, plan.split, plan.condition, len(rows), size, strong)
    write_file(space.memory(plan.key), json.dumps({"shard": asdict(shard), "quick": quick}))
    return shard


def _stored(space: Workspace, places: list[tuple[str, tuple[int, int, str]]]) -> Iterator[memoryview]:
    for batch, clips in groupby(places, lambda place: place[0]):
        stored = memoryview(pa.memory_map(str(space.audio(batch))).read_buffer())
        for _, (at, size, checksum) in clips:
            # A power cut can leave a resumed build with files that were never flushed.
            if xxhash.xxh3_64_hexdigest(clip := stored[at : at + size]) != checksum:
                shutil.rmtree(space.scratch, ignore_errors=True)
                raise DataError.of("work-damaged", "an interrupted build left damaged work, now removed; run it again")
            yield clip
