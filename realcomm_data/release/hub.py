"""Reading a release from the Hugging Face Hub, one commit of it, and no more of it than is needed."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from huggingface_hub import HfApi, HfFileSystem, cached_assets_path, hf_hub_download
from huggingface_hub.errors import RemoteEntryNotFoundError

from ..files import replacing, sha256
from ..findings import DataError, UsageError
from ..hub_errors import explaining_hub_errors
from ..progress import progress
from .manifest import MANIFEST, read_rows
from .reader import Reader
from .shards import Shard, damaged, without_audio

CONNECTIONS = 8
RANGE_BYTES = 32 * 2**10


class HubReader(Reader):
    """Metadata comes from range requests, and a shard is downloaded when its audio is first read. Both are cached."""

    def __init__(self, repo_id: str, revision: str | None) -> None:
        self.repo_id = repo_id
        with explaining_hub_errors(repo_id, revision):
            self.commit = HfApi().resolve_revision(repo_id, repo_type="dataset", revision=revision).resolved
            try:
                super().__init__(self._download(MANIFEST).parent)
            except RemoteEntryNotFoundError:
                remedy = f"make a corpus of it with `realcomm ingest CORPUS --dataset {repo_id}`, then build that"
                raise UsageError(f"{repo_id} is not a release: it has no {MANIFEST}; {remedy}") from None
        self._metadata = cached_assets_path("realcomm-data", repo_id, self.commit)

    def fetch(self, shard: Shard) -> Path:
        path, checked = self.folder / shard.path, self._metadata / f"{shard.sha256[:32]}.checked"
        if not (path.exists() and checked.exists()):
            with explaining_hub_errors(self.repo_id):
                self._download(shard.path)
            if sha256(path) != shard.sha256:
                raise DataError([damaged(shard, f"from {self.repo_id} does not match its checksum")])
            checked.touch()
        return path

    def _download(self, name: str) -> Path:
        return Path(hf_hub_download(self.repo_id, name, repo_type="dataset", revision=self.commit))

    def _read_rows(self, shards: list[Shard]) -> pd.DataFrame:
        missing = [shard for shard in shards if not (self._metadata / shard.path).exists()]
        with explaining_hub_errors(self.repo_id), ThreadPoolExecutor(CONNECTIONS) as pool:
            list(progress("Reading metadata", len(missing), "shard", pool.map(self._copy_metadata, missing)))
        return read_rows(self._metadata, shards)

    def _copy_metadata(self, shard: Shard) -> None:
        address = f"datasets/{self.repo_id}@{self.commit}/{shard.path}"
        try:
            with HfFileSystem().open(address, block_size=RANGE_BYTES) as remote:
                table = without_audio(pq.ParquetFile(remote, pre_buffer=False))
        except (FileNotFoundError, pa.ArrowException) as error:
            raise DataError([damaged(shard, f"cannot be read from {self.repo_id}")]) from error
        with replacing(self._metadata / shard.path) as scratch:
            pq.write_table(table, scratch)
