"""A worker's job: one shard, from its rows and their encoded audio."""

import json
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path

import pyarrow as pa
import xxhash

from ..files import read_span, replacing, sha256, write_file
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
            if (path := folder / known["path"]).is_file():
                return Shard(**known) if sha256(path) == known["sha256"] else None
    return None


def write_planned(plan: ShardPlan) -> Shard:
    space, rows = plan.workspace, pa.ipc.open_stream(plan.rows).read_all()
    with replacing(space.scratch / plan.path) as path:
        clips = (_stored(space.audio(batch), *place) for batch, place in plan.audio)
        write_shard(path, rows, clips, plan.schema)
        shard = Shard(plan.path, plan.domain, plan.split, plan.condition, len(rows), path.stat().st_size, sha256(path))
    write_file(space.memory(plan.key), json.dumps(asdict(shard)))
    return shard


def _stored(path: Path, at: int, size: int, checksum: str) -> bytes:
    """A power cut can leave a resumed build with files that were never flushed."""
    if xxhash.xxh3_64_hexdigest(clip := read_span(path, at, size)) != checksum:
        shutil.rmtree(path.parent, ignore_errors=True)
        raise DataError.of("work-damaged", "an interrupted build left damaged work, now removed; run the build again")
    return clip
