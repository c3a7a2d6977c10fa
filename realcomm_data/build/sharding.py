"""Dividing audited rows into shards, and writing those that no earlier build has written."""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa

from ..files import quick_digest, uncache
from ..listening.listener import Listener
from ..randomness import digest
from ..recipe import Recipe
from ..release.manifest import FORMAT_VERSION
from ..release.shards import Shard, arrow_schema
from ..schema import DOMAINS, LABELS, SPLITS
from .writing import ShardPlan, find_written, write_planned

SHARD_SECONDS = 3 * 3600


class Sharder:
    def __init__(self, recipe: Recipe, listener: Listener, release: Path) -> None:
        self._recipe, self._listener, self._release = recipe, listener, release
        self._ready: dict[str, Shard] = {}
        self._recent: deque[Path] = deque(maxlen=4)
        self.written: set[str] = set()

    def write_early(self, rows: pd.DataFrame) -> None:
        """Write part of a large release, without filling the memory that caches its inputs.

        Uncaching a shard sends it to disk, and doing so again a little later frees its pages for the next.
        """

        def spare_memory(shard: Path) -> None:
            self._recent.append(shard)
            for path in self._recent:
                uncache(path)

        self.write(rows, spare_memory)

    def write(self, rows: pd.DataFrame, on_written: Callable[[Path], object] = lambda _: None) -> list[Shard]:
        """The shards of these rows, which are those of whole conditions."""
        plans = list(_plans(rows, self._recipe, self._listener))
        space, workers = self._listener.workspace, self._listener.workers
        self._listener.used_keys |= {plan.key for plan in plans}
        remembered = [
            (plan.key, space, self._release)
            for plan in plans
            if plan.path not in self._ready and space.memory(plan.key).exists()
        ]
        found = workers.map(find_written, remembered, "Verifying", unit="shard")
        self._ready |= {shard.path: shard for shard in found if shard}
        todo = [plan for plan in plans if plan.path not in self._ready]

        readers = Counter(batch for plan in todo for batch in {batch for batch, _, _ in plan.audio})
        self._listener.encode_again(readers)
        for plan, shard in zip(todo, workers.map(write_planned, todo, "Writing", lambda p: len(p.audio)), strict=True):
            self._ready[shard.path] = shard
            self.written.add(shard.path)
            on_written(space.scratch / shard.path)
            for batch in {batch for batch, _, _ in plan.audio}:
                readers[batch] -= 1
                if not readers[batch]:
                    space.audio(batch).unlink()
        return [self._ready[plan.path] for plan in plans]


def _plans(rows: pd.DataFrame, recipe: Recipe, listener: Listener) -> Iterator[ShardPlan]:
    space = listener.workspace
    schema = arrow_schema(space.rate, recipe["release"]["columns"])
    rows = rows.assign(
        audio=rows["id"] + f".{space.format}",
        label=rows["label"].map(LABELS.index),
        split_order=rows["split"].map(SPLITS.index),
        domain_order=rows["domain"].map(DOMAINS.index),
    ).sort_values(["split_order", "domain_order", "condition", "id"], ignore_index=True)
    arrays = {}
    for field in schema:
        if field.type == pa.string() or field.name == "audio":
            arrays[field.name] = pa.array([cell or None for cell in rows[field.name].tolist()], pa.string())
        elif field.name != "audio_size":
            arrays[field.name] = pa.array(rows[field.name], field.type, from_pandas=True)
    table = pa.table(arrays)
    audio = list(zip(*(rows[column].tolist() for column in ("batch", "file", "stored")), strict=True))
    by = ["split", "domain", "condition"]
    rows["part"] = rows.groupby(by)["duration_s"].cumsum() // SHARD_SECONDS
    groups = rows.groupby([*by, "part"]).indices
    for (split, domain, condition, _), places in sorted(groups.items(), key=lambda group: group[1][0]):
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as stream:
            stream.write_table(table.take(places))
        packed = sink.getvalue().to_pybytes()
        key = digest(FORMAT_VERSION, space.settings, split, quick_digest(packed))
        path = f"data/{'-'.join(filter(None, (domain, split, condition, key[:16])))}.parquet"
        yield ShardPlan(key, path, domain, split, condition or None, packed, schema, [audio[i] for i in places], space)
