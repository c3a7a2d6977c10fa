"""Parquet shards that `datasets` opens, laid out so that one clip can be read without its neighbours."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..findings import DataError, Finding
from ..schema import LABELS, columns

if TYPE_CHECKING:
    import pandas as pd

SHARD_PATH = re.compile(r"data/(digital|call)-(train|dev|test)-[\w-]*[0-9a-f]{16}\.parquet")
ROW_GROUP_BYTES = 8 * 2**20
AUDIO = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
DTYPES = {"string": "string", "number": "float64", "integer": "int64"}


@dataclass(frozen=True)
class Shard:
    path: str
    domain: str
    split: str
    condition: str | None
    rows: int
    bytes: int
    sha256: str

    def __post_init__(self) -> None:
        if not SHARD_PATH.fullmatch(self.path):
            raise ValueError(f"{self.path} is not a shard's name")


def features(sample_rate: int, extra_columns: Sequence[str] = ()) -> dict[str, dict[str, Any]]:
    """The row schema as Hugging Face features."""
    special: dict[str, dict[str, Any]] = {
        "audio": {"sampling_rate": sample_rate, "_type": "Audio"},
        "label": {"names": list(LABELS), "_type": "ClassLabel"},
    }
    types = {name: np.atleast_1d(column["type"])[0] for name, column in columns("row").items()}
    types |= dict.fromkeys(extra_columns, "string")
    return {name: special.get(name) or {"dtype": DTYPES[kind], "_type": "Value"} for name, kind in types.items()}


def arrow_schema(sample_rate: int, extra_columns: Sequence[str] = ()) -> pa.Schema:
    described = features(sample_rate, extra_columns)
    fields = [(name, AUDIO if name == "audio" else f.get("dtype", "int64")) for name, f in described.items()]
    return pa.schema(fields, metadata={"huggingface": json.dumps({"info": {"features": described}})})


def write_shard(path: Path, rows: pa.Table, clips: Iterable[memoryview], schema: pa.Schema) -> None:
    """`rows` has every column of the schema, with the file's name in `audio` and no `audio_size`."""
    metadata = [name for name in schema.names if name != "audio"]
    # One plain, uncompressed page of audio to a row group is what `audio_spans` relies on.
    with pq.ParquetWriter(
        path,
        schema,
        compression="none",
        use_dictionary=metadata,
        write_statistics=metadata,
        data_page_size=2**30,
    ) as writer:
        start = 0
        for group in _row_groups(clips):
            part = rows.slice(start, len(group))
            start += len(group)
            ends = np.cumsum([0, *map(len, group)], dtype=np.int32)
            # From buffers, because pa.array would make each worker import pandas.
            data = pa.Array.from_buffers(pa.binary(), len(group), [None, *map(pa.py_buffer, (ends, b"".join(group)))])
            sizes = pa.Array.from_buffers(pa.int64(), len(group), [None, pa.py_buffer(np.diff(ends).astype(np.int64))])
            audio = pa.StructArray.from_arrays([data, part["audio"].combine_chunks()], fields=list(AUDIO))
            made = {"audio": audio, "audio_size": sizes}
            writer.write_table(pa.table([made[n] if n in made else part[n] for n in schema.names], schema=schema))


def read_shard(folder: Path, shard: Shard) -> tuple[pa.Table, np.ndarray]:
    """Every column but the audio, and `audio_spans`. Both come from one opening of the file."""
    with _opened(folder, shard) as file:
        rows = without_audio(file)
        return rows, _spans(file, rows)


def read_shard_rows(folder: Path, shard: Shard) -> pa.Table:
    with _opened(folder, shard) as file:
        return without_audio(file)


def audio_spans(folder: Path, shard: Shard) -> np.ndarray:
    """Each row's (position, size) of its audio file within the shard. The 4 bytes before it repeat the size."""
    with _opened(folder, shard) as file:
        return _spans(file, file.read(["audio_size"], use_threads=False))


def joined_rows(tables: Sequence[pa.Table], shards: Sequence[Shard]) -> "pd.DataFrame":
    """The shards' rows as one table, with `label` by name and with `split`."""
    rows = pa.concat_tables(tables)
    numbers = np.repeat(np.arange(len(shards)), [len(table) for table in tables])
    rows = rows.append_column("split", pa.array([shard.split for shard in shards]).take(numbers))
    label = rows.schema.get_field_index("label")
    return rows.set_column(label, "label", pa.array(LABELS).take(rows["label"])).to_pandas(use_threads=False)


def damaged(shard: Shard, problem: str) -> Finding:
    message = f"{shard.path} {problem}; copy the release again, or rebuild it"
    return Finding("release-damaged", message, paths=(shard.path,))


@contextmanager
def _opened(folder: Path, shard: Shard) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(str(folder / shard.path), pre_buffer=False) as file:
            yield file
    except FileNotFoundError as error:
        raise DataError([damaged(shard, "is missing")]) from error
    except (OSError, LookupError, StopIteration, pa.ArrowException) as error:
        raise DataError([damaged(shard, "cannot be read")]) from error


def without_audio(file: pq.ParquetFile) -> pa.Table:
    return file.read([name for name in file.schema_arrow.names if name != "audio"], use_threads=False)


def _spans(file: pq.ParquetFile, rows: pa.Table) -> np.ndarray:
    sizes, metadata = rows["audio_size"].to_numpy(), file.metadata
    column = next(number for number, leaf in enumerate(file.schema) if leaf.path == "audio.bytes")
    positions, start = [], 0
    for index in range(metadata.num_row_groups):
        chunk = metadata.row_group(index).column(column)
        ends = np.cumsum(sizes[start : start + chunk.num_values] + 4)
        positions.append(chunk.data_page_offset + chunk.total_compressed_size - ends[-1] + ends)
        start += chunk.num_values
    return np.column_stack([np.concatenate(positions) - sizes, sizes])


def _row_groups(clips: Iterable[memoryview]) -> Iterator[list[memoryview]]:
    group: list[memoryview] = []
    size = 0
    for clip in clips:
        group.append(clip)
        size += len(clip)
        if size >= ROW_GROUP_BYTES or len(group) == 1000:
            yield group
            group, size = [], 0
    if group:
        yield group
