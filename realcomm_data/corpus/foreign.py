"""Opening any Hugging Face dataset, local or on the Hub, as text cells and audio files. Nothing is decoded."""

import errno
import glob
import io
import json
import os
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

import datasets
import huggingface_hub
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import soundfile
from huggingface_hub import HfApi, hf_hub_download
from huggingface_hub.errors import HfHubHTTPError, RemoteEntryNotFoundError

from ..audio.decode import is_audio_name, to_int16
from ..audio.interrupts import holding_ctrl_c
from ..findings import DataError, UsageError, use_one_of
from ..hub_errors import explaining_hub_errors
from ..recipe import Recipe
from ..tables import MAX_COLUMNS, read_text
from .arrow_files import ArrowFiles

SPLIT = "split"
MANIFEST = "release.json"
BUILDERS = {".parquet": "parquet", ".arrow": "arrow", ".jsonl": "json"}


@dataclass
class Foreign:
    name: str
    parts: dict[str, Any]  # a datasets.Dataset for each split
    recipe: Recipe | None  # if it is one of our own releases
    folder: Path | None  # if it is local
    commit: str | None  # if it is on the Hub

    def __post_init__(self) -> None:
        self._files = {split: ArrowFiles(part.cache_files) for split, part in self.parts.items()}

    @property
    def audio_columns(self) -> list[str]:
        features = next(iter(self.parts.values())).features
        return [name for name, feature in features.items() if isinstance(feature, datasets.Audio)]

    def cells(self) -> pd.DataFrame:
        """The columns as text, indexed by split and row. Classes are named, and audio stands as its path."""
        tables = {}
        for split, part in self.parts.items():
            table = part.data.table
            columns = {name: _texts(table[name], part.features[name]) for name in table.column_names}
            # `datasets` calls a dataset that was never divided "train".
            undivided = list(self.parts) == ["train"] and self.recipe is None
            tables[split] = pd.DataFrame({SPLIT: "" if undivided else split, **columns}, dtype=object)
        pa.default_memory_pool().release_unused()
        return pd.concat(tables).fillna("")

    def audio(self, column: str, split: str, row: int) -> tuple[bytes, str]:
        """One cell's audio file, and the ending of its name."""
        cell = self._files[split].cell(column, row)
        cell = cell if isinstance(cell, dict) else {"path" if isinstance(cell, str) else "bytes": cell}
        place, name = f"{self.name}, {split} row {row + 1}: {column}", cell.get("path") or ""
        ending = Path(name).suffix.lower() if is_audio_name(Path(name).name) else ".audio"
        if cell.get("array") and cell.get("sampling_rate"):
            samples = to_int16(np.asarray(cell["array"], np.float32).T)
            with holding_ctrl_c():
                soundfile.write(file := io.BytesIO(), samples, cell["sampling_rate"], format="flac")
            return file.getvalue(), ".flac"
        if isinstance(cell.get("bytes"), bytes):
            return cell["bytes"], ending
        if not name or not (path := self._find(name)):
            held = f'"{name[:200]}", which is not a file of the dataset' if name else "no audio"
            raise DataError.of("audio-missing", f"{place} holds {held}; check the column in [import.columns]")
        return path.read_bytes(), ending

    def _find(self, name: str) -> Path | None:
        if self.folder:
            return path if (path := self.folder / name).is_file() else None
        if not os.path.isabs(name):
            with explaining_hub_errors(self.name), suppress(RemoteEntryNotFoundError, ValueError):
                return Path(hf_hub_download(self.name, name, repo_type="dataset", revision=self.commit))
            return None
        # A dataset from the Hub may point at what was downloaded for it, never at other files on this machine.
        caches = (huggingface_hub.constants.HF_HUB_CACHE, datasets.config.HF_DATASETS_CACHE)
        path = Path(os.path.normpath(name))
        return path if any(path.is_relative_to(cache) for cache in caches) and path.is_file() else None


@contextmanager
def open_foreign(dataset: str, config: str | None, revision: str | None) -> Iterator[Foreign]:
    path = Path(dataset).expanduser().absolute()
    if not path.exists():
        if not re.fullmatch(r"\w[\w.-]*/[\w.-]+", dataset):
            raise UsageError(f"{dataset} is neither a path here nor a Hub dataset, which is written org/name")
        with explaining_hub_errors(dataset, revision):
            commit, recipe = HfApi().resolve_revision(dataset, repo_type="dataset", revision=revision).resolved, None
            HfApi().auth_check(dataset, repo_type="dataset")
            with suppress(RemoteEntryNotFoundError):
                recipe = _own_recipe(Path(hf_hub_download(dataset, MANIFEST, repo_type="dataset", revision=commit)))
            # Apart from the user's own copy, whose CSV cells have other types.
            cache = str(Path(datasets.config.HF_DATASETS_CACHE, "realcomm-data"))
            parts = _load(dataset, dataset, config or (recipe and "all"), revision=commit, cache_dir=cache)
        yield Foreign(dataset, parts, recipe, None, commit)
        return
    if revision is not None:
        raise UsageError(f"{dataset} is a local path, which has no revisions; leave out --revision")
    recipe = _own_recipe(path / MANIFEST)
    # A cache of its own, because `datasets` would serve a changed folder's old rows.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
        if (path / "dataset_dict.json").is_file():
            parts = dict(datasets.load_from_disk(path, keep_in_memory=False))
        elif (path / "state.json").is_file():
            parts = {"train": datasets.load_from_disk(path, keep_in_memory=False)}
        elif path.is_dir():
            parts = _load(dataset, str(path), config or (recipe and "all"), cache_dir=cache)
        elif path.suffix in BUILDERS:
            parts = _load(dataset, BUILDERS[path.suffix], None, data_files=glob.escape(str(path)), cache_dir=cache)
        else:
            raise UsageError(f"{dataset} is not a dataset; give a folder, or a file ending in {', '.join(BUILDERS)}")
        yield Foreign(dataset, parts, recipe, path if path.is_dir() else path.parent, None)


def _load(name: str, path: str, config: Any, **options: Any) -> dict[str, Any]:
    try:
        if "data_files" not in options:
            configs = datasets.get_dataset_config_names(path, **options)
            if config and config not in configs:
                raise UsageError(f'{name} has no config "{config}"; {use_one_of(config, configs)}')
            if not config and len(configs) > 1:
                raise UsageError(f"{name} has the configs {', '.join(configs)}; import each you need with --config")
        builder = datasets.load_dataset_builder(path, config or None, **options)
        _keep_csv_cells(builder)
        # Audio.encode_example imports torch even when there is nothing to encode.
        with patch.object(datasets.Audio, "encode_example", _as_stored):
            builder.download_and_prepare()
        return dict(builder.as_dataset())
    except (UsageError, DataError, HfHubHTTPError):
        raise
    except (datasets.exceptions.DatasetsError, FileNotFoundError, ValueError, RuntimeError, pa.ArrowException) as error:
        if isinstance(error.__cause__, OSError) and error.__cause__.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise OSError(error.__cause__.errno, os.strerror(error.__cause__.errno), options["cache_dir"]) from error
        cause = " ".join(str(error.__cause__ or error).split())[:300]
        message = f"{name}: `datasets` cannot read it ({cause}); check that load_dataset opens it"
        raise DataError.of("dataset-unreadable", message) from error


def _as_stored(_: Any, cell: Any) -> dict[str, Any]:
    parts = cell if isinstance(cell, dict) else {"bytes": cell} if isinstance(cell, bytes) else {"path": str(cell)}
    return {"bytes": parts.get("bytes"), "path": parts.get("path")}


def _keep_csv_cells(builder: Any) -> None:
    """`datasets` guesses a CSV's types, which makes 7 of the id 007 and nothing of the speaker NA."""
    if builder.name == "csv" and builder.info.features is None:
        builder.config.converters, builder.config.na_filter = dict.fromkeys(range(MAX_COLUMNS), str), False
    # A folder's metadata.csv has no such option.
    if read_metadata := getattr(builder, "_read_metadata", None):

        def as_text(file: str, metadata_ext: str = "") -> Iterable[pa.Table]:
            if metadata_ext != ".csv":
                return read_metadata(file, metadata_ext)
            cells = pd.read_csv(io.StringIO(read_text(Path(file))), dtype=str, na_filter=False, index_col=False)
            return [pa.Table.from_pandas(cells)]

        builder._read_metadata = as_text


def _own_recipe(manifest: Path) -> Recipe | None:
    with suppress(OSError, ValueError, TypeError):
        if {"format_version", "recipe", "shards"} <= set(stored := json.loads(manifest.read_bytes())):
            return stored["recipe"]
    return None


def _texts(column: pa.ChunkedArray, feature: Any) -> list[str]:
    if pa.types.is_struct(column.type) and "path" in column.type.names:
        column = pc.struct_field(column, "path")
    if pa.types.is_nested(column.type) or pa.types.is_binary(column.type) or pa.types.is_large_binary(column.type):
        return [""] * len(column)
    if isinstance(feature, datasets.ClassLabel):
        names = dict(enumerate(feature.names))
        return [names.get(number, "") for number in column.to_pylist()]
    return [sys.intern((text or "").strip()) for text in column.cast(pa.string()).to_pylist()]
