"""A user's own digital training data, checked as it is read."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import soxr

from ..audio.containers import AudioError
from ..audio.decode import read_audio, to_float, to_int16
from ..audio.measure import samples_digest
from ..findings import DataError, UsageError, use_one_of
from ..release.clips import Clips, Row
from ..schema import LABELS
from .pool import Pool
from .sheets import read_labelled_files


class OwnData:
    """Wraps what `load` returns, a table with path and label, or anything with len() and indexing."""

    def __init__(self, data: Any, pool: Pool) -> None:
        if isinstance(data, str | os.PathLike):
            data = read_labelled_files(Path(data))
        if not (hasattr(data, "__len__") and hasattr(data, "__getitem__") and len(data)):
            raise UsageError("digital holds no examples; give a table with path and label, a list or a dataset")
        if isinstance(data, Clips):
            rows = data.metadata
            self._labels = rows["label"].tolist()
            if len(barred := rows["id"][(rows["split"] == "test") | rows["audio_digest"].isin(pool.held_out)]):
                raise _leak(barred.iloc[0])
            if (rows["domain"] != "digital").any():
                raise UsageError('digital holds calls, which must not be augmented; load the config "digital"')
        self._data, self._sample_rate, self._held_out = data, pool.calls.sample_rate, pool.held_out
        # Files are decoded at the release's rate, at which a copy of a test clip has that clip's digest.
        self._stored_rate = pool.calls.recipe["audio"]["sample_rate"]

    def __len__(self) -> int:
        return len(self._data)

    def __getitem__(self, index: int) -> Row:
        row = self._data[index]
        if isinstance(self._data, Clips):
            row = row | {"label": self._labels[index], "sample_rate": self._data.sample_rate}
        elif isinstance(row, tuple | list) and len(row) == 2:
            row = {"audio": row[0], "label": row[1]}
        if not isinstance(row, Mapping) or not {"audio", "label"} <= row.keys():
            raise UsageError(f"digital[{index}] is neither (audio, label) nor a dict with audio and label")
        name = str(row.get("id", f"digital[{index}]"))
        if not isinstance(label := row["label"], str) or label not in LABELS:
            reason = "" if isinstance(label, str) else ", because tools disagree on which number is which"
            raise DataError.of("schema", f"{name}: label is {label!r}; {use_one_of(label, LABELS)}{reason}")
        samples, rate = self._samples(row, name)
        heard = samples_digest(to_int16(samples))
        digest = row.get("audio_digest") or heard
        if row.get("split") == "test" or {digest, heard} & self._held_out:
            raise _leak(name)
        if rate != self._sample_rate:
            samples = soxr.resample(samples, rate, self._sample_rate)
        language = row.get("language") or ""
        return {
            "id": name,
            "label": LABELS.index(label),
            "language": language,
            "audio_digest": digest,
            "audio": samples,
        }

    def _samples(self, row: Mapping[str, Any], name: str) -> tuple[np.ndarray, int]:
        if isinstance(row["audio"], str | os.PathLike):
            try:
                return read_audio(Path(row["audio"]), self._stored_rate), self._stored_rate
            except AudioError as error:
                raise DataError.of(error.code, f"{name}: {row['audio']} {error}") from error
        samples = np.squeeze(np.asarray(row["audio"]))
        samples = to_float(samples) if samples.dtype == np.int16 else samples
        if samples.ndim != 1 or not samples.size or samples.dtype.kind != "f" or not np.isfinite(samples).all():
            raise DataError.of("audio-unreadable", f"{name}: audio must be a path, or one channel of finite samples")
        return np.ascontiguousarray(samples, np.float32), int(row.get("sample_rate", self._sample_rate))


def _leak(name: str) -> DataError:
    return DataError.of("leak-audio", f"{name} is kept for scoring and cannot be trained on; take it out of digital")
