"""A release's rows as arrays: one at a time, in pairs, or in batches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import soxr

from ..audio.decode import to_float
from ..findings import UsageError, count
from ..progress import progress
from ..schema import LABELS
from .epochs import Batched, Epoch
from .reader import Reader
from .selection import denoising_twins, filtered
from .window import Window

Row = dict[str, Any]


@dataclass(frozen=True)
class Settings:
    window: Window
    sample_rate: int
    trim_lead_in: bool = False
    columns: Sequence[str] | None = None


class Clips(Batched[Row]):
    """What `load` returns. A row is a dict of the columns, with float32 `audio` and `label` 0 (spoof) or 1.

    An empty cell is "" or NaN, because PyTorch cannot collate None.
    """

    def __init__(self, reader: Reader, rows: pd.DataFrame, settings: Settings, epoch: Epoch | None = None) -> None:
        super().__init__(settings.window.seed, epoch or Epoch())
        self._reader, self._rows, self._settings = reader, rows, settings
        self._addresses = np.column_stack([rows.index.get_level_values(level) for level in (0, 1)])
        names = rows.columns if settings.columns is None else [name for name in settings.columns if name != "audio"]
        self._columns = {name: _cells(rows[name]) for name in names}
        self._keys = self._columns["id"] if "id" in self._columns else _cells(rows["id"])
        # Both in samples at `sample_rate`. Offsets are negative where a call lacks its source's start.
        self._lengths = np.rint(rows["duration_s"].to_numpy() * self.sample_rate).astype(np.int64).clip(1)
        self._offsets = np.rint(rows["offset_s"].fillna(0).to_numpy() * self.sample_rate).astype(np.int64)
        self._starts = (self._offsets * settings.trim_lead_in).clip(0, self._lengths - 1)

    def __len__(self) -> int:
        return len(self._addresses)

    def __repr__(self) -> str:
        kinds = [" and ".join(self._rows[column].unique()) for column in ("domain", "split")]
        return f"<Clips: {count(len(self), 'row')}, {', '.join(kinds)}, {self.sample_rate} Hz>"

    @property
    def sample_rate(self) -> int:
        return self._settings.sample_rate

    @property
    def metadata(self) -> pd.DataFrame:
        """Every column but the audio, with `label` by name and with `split`. Row i describes `self[i]`."""
        return self._rows.reset_index(drop=True)

    @property
    def recipe(self) -> dict[str, Any]:
        """The recipe that the release was built with."""
        return self._reader.manifest.recipe

    def filter(self, **filters: Any) -> "Clips":
        """The rows that pass further filters, written as for `load`."""
        return self._with(filtered(self._rows, filters))

    def take(self, indices: Sequence[int] | np.ndarray | slice) -> "Clips":
        """The rows at these positions, in this order, or those where a mask is true."""
        return self._with(self._rows.iloc[indices if isinstance(indices, slice) else np.asarray(indices)])

    def pairs(self, align: bool = False) -> "Pairs":
        """(digital, call) for each call. `align` cuts both to the part they share, by the call's `offset_s`."""
        calls = self._rows[self._rows["domain"] == "call"]
        if calls.empty:
            raise UsageError('pairs need calls; load the config "call" or "all"')
        splits = set(calls["split"].unique())
        sources = self._reader.rows([s for s in self._reader.manifest.select("digital") if s.split in splits])
        places = pd.Index(sources["id"]).get_indexer(calls["source_id"])
        if (places < 0).any():
            raise UsageError("some of these calls have no digital row in their split; run `realcomm audit` on it")
        return Pairs(self._with(sources.iloc[places]), self._with(calls), align)

    def denoising_pairs(self, align: bool = False) -> "Pairs":
        """(off, on) for each source, route and configuration that was recorded both ways."""
        off, on = denoising_twins(self._rows)
        return Pairs(self._with(off), self._with(on), align)

    def denoising_matched(self) -> "Clips":
        """The calls that have a twin with denoising switched the other way, so that off and on compare fairly."""
        off, on = denoising_twins(self._rows)
        return self.take(self._rows.index.isin(off.index.append(on.index)))

    def download(self) -> "Clips":
        """Fetch every shard that these rows need now, and not when it is first read."""
        numbers = np.unique(self._addresses[:, 0])
        for number in progress("Downloading", len(numbers), "shard", numbers):
            self._reader.fetch(self._reader.manifest.shards[number])
        return self

    def files(self) -> Iterator[bytes]:
        """Each row's whole FLAC or WAV file, as it is stored."""
        return (bytes(self._reader.file(*address)) for address in self._addresses.tolist())

    def _with(self, rows: pd.DataFrame) -> "Clips":
        return Clips(self._reader, rows, self._settings, self._epoch)

    def _item(self, index: int, epoch: int) -> Row:
        return self._row(index, self._audio(index, epoch))

    def _batch(self, indices: np.ndarray, epoch: int) -> Row:
        self._reader.expected_clips = len(self)
        if length := self._settings.window.length:
            # Arrow's pool reuses freed batches. Fresh pages from the system cost as much as reading WAV into them.
            audio = np.frombuffer(pa.allocate_buffer(4 * len(indices) * length), np.float32).reshape(-1, length)
            for index, out in zip(indices.tolist(), audio, strict=True):
                self._audio(index, epoch, out)
            return self._table(indices, audio)
        return self._table(indices, [self._audio(index, epoch) for index in indices.tolist()])

    def _row(self, index: int, audio: np.ndarray) -> Row:
        return {name: cells.item(index) for name, cells in self._columns.items()} | {"audio": audio}

    def _table(self, indices: np.ndarray, audio: np.ndarray | list[np.ndarray]) -> Row:
        if self._settings.window.length:
            audio = np.asarray(audio)
        taken = {name: cells[indices] for name, cells in self._columns.items()}
        return {name: cells.tolist() if cells.dtype == object else cells for name, cells in taken.items()} | {
            "audio": audio
        }

    def _audio(self, index: int, epoch: int, out: np.ndarray | None = None) -> np.ndarray:
        first = self._starts.item(index)
        start, stop = self._settings.window.span(self._lengths.item(index) - first, self._keys[index], epoch)
        return self._cut(index, first + start, first + stop, out)

    def _cut(self, index: int, start: int, stop: int, out: np.ndarray | None = None) -> np.ndarray:
        number, place = self._addresses[index].tolist()
        stored_rate = self._reader.manifest.sample_rate
        if stored_rate == self.sample_rate:
            return self._settings.window.fill(self._reader.samples(number, place, start, stop), out)
        whole = self._reader.samples(number, place, 0, round(self._rows["duration_s"].iat[index] * stored_rate))
        resampled = soxr.resample(to_float(whole), stored_rate, self.sample_rate)
        # The resampler may round the length the other way.
        return self._settings.window.fill(np.pad(resampled, (0, 1))[start:stop], out)


class Pairs(Batched[tuple[Row, Row]]):
    """Two versions of each utterance. Aligned, they start at the same word, share a crop and have one length."""

    def __init__(self, first: Clips, second: Clips, align: bool) -> None:
        super().__init__(first._seed, first._epoch)
        self.first, self.second, self._align = first, second, align

    def __len__(self) -> int:
        return len(self.first)

    def _item(self, index: int, epoch: int) -> tuple[Row, Row]:
        first, second = self._audio(index, epoch)
        return self.first._row(index, first), self.second._row(index, second)

    def _batch(self, indices: np.ndarray, epoch: int) -> tuple[Row, Row]:
        first, second = zip(*(self._audio(index, epoch) for index in indices.tolist()), strict=True)
        return self.first._table(indices, list(first)), self.second._table(indices, list(second))

    def _audio(self, index: int, epoch: int) -> list[np.ndarray]:
        sides = (self.first, self.second)
        if not self._align:
            return [side._audio(index, epoch) for side in sides]
        offsets = [side._offsets.item(index) for side in sides]
        lengths = [side._lengths.item(index) for side in sides]
        lost = max(0, -min(offsets))
        firsts = [min(offset + lost, length - 1) for offset, length in zip(offsets, lengths, strict=True)]
        shared = min(length - first for first, length in zip(firsts, lengths, strict=True))
        start, stop = self.first._settings.window.span(shared, self.second._keys[index], epoch)
        return [side._cut(index, first + start, first + stop) for side, first in zip(sides, firsts, strict=True)]


def _cells(column: pd.Series) -> np.ndarray:
    if column.name == "label":
        return (column == LABELS[1]).to_numpy(np.int64)
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy()
    # Each distinct text is held once. An empty cell has the code -1, which picks the last.
    codes, texts = pd.factorize(column)
    return np.array([*texts.tolist(), ""], object)[codes]
