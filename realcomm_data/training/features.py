"""The feature sets, and computing them for many clips."""

import io
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xxhash

from ..analysis.pretrained import Pretrained, find
from ..arguments import require_choice
from ..audio.decode import RATE
from ..files import write_file
from ..findings import UsageError
from ..parallel import Workers
from ..randomness import digest, generator
from .embeddings import DEFAULT_SPEECH_MODEL, embed
from .lfcc import lfcc

KINDS = ("lfcc", "prosody", "prosody-stable", "embedding")
CACHE_VERSION = 1
# Fewer clips than this are done before worker processes would have started.
WORTH_WORKERS = 1_000


@dataclass(frozen=True)
class Features:
    """Turns 16 kHz samples into a matrix: a row for each frame (lfcc), or one row for the clip."""

    kind: str
    speech_model: Pretrained | None = None

    @classmethod
    def named(cls, kind: str, speech_model: str | None = None) -> "Features":
        require_choice("features", kind, KINDS)
        if kind != "embedding":
            return cls(kind)
        return cls(kind, find(speech_model or DEFAULT_SPEECH_MODEL, "", "facebook/wav2vec2-base-960h"))

    def __call__(self, samples: np.ndarray, cache: Path | None = None) -> np.ndarray:
        if self.kind == "lfcc":
            # A fixed filter or gain adds one vector to every frame, so without the mean most of the channel is gone.
            frames = lfcc(samples)
            return frames - frames.mean(axis=0)
        if cache is None:
            return self._vector(samples)[None]
        audio = xxhash.xxh3_128_hexdigest(np.ascontiguousarray(samples, np.float32).data)
        path = cache / f"{digest(CACHE_VERSION, self.speech_model and self.speech_model.name, audio)}.npy"
        if not path.is_file():
            file = io.BytesIO()
            np.save(file, self._vector(samples))
            write_file(path, file.getvalue())
        try:
            return np.load(path, allow_pickle=False)[None]
        except (ValueError, EOFError) as error:
            raise UsageError(f"{path} in the feature cache is damaged; delete it") from error

    def _vector(self, samples: np.ndarray) -> np.ndarray:
        if self.speech_model:
            return embed(samples, self.speech_model)
        from ..analysis.prosody import prosodic_features

        return np.array(list(prosodic_features(samples, RATE).values()), np.float32)


@dataclass
class Examples:
    """Feature matrices, and for each its clip's label (0 or 1) and language."""

    values: list[np.ndarray]
    labels: np.ndarray
    languages: np.ndarray
    digests: frozenset[str] = frozenset()  # of the clips' audio before augmentation; only `extract` gives them

    def __add__(self, other: "Examples") -> "Examples":
        return Examples(
            self.values + other.values, np.r_[self.labels, other.labels], np.r_[self.languages, other.languages]
        )

    def where(self, mask: np.ndarray) -> "Examples":
        return Examples([self.values[i] for i in np.flatnonzero(mask)], self.labels[mask], self.languages[mask])


def extract(
    clips: Any,
    features: Features,
    *,
    most_rows: np.ndarray | None = None,
    seed: int = 0,
    cache: Path | None = None,
    jobs: int | None = None,
) -> Examples:
    """The features of a loaded set or a mixture. `most_rows` bounds each clip's frames, and so the memory."""
    if jobs is None and (features.speech_model or len(clips) < WORTH_WORKERS):
        jobs = 1  # A speech model uses every core by itself.
    with Workers(jobs) as workers:
        # Each task carries the whole dataset to its worker, so there are few of them.
        size = 1 if workers.jobs == 1 else max(len(clips) // (16 * workers.jobs), 1)
        tasks = [range(start, min(start + size, len(clips))) for start in range(0, len(clips), size)]
        work = partial(_extract, clips, features, most_rows, seed, cache and cache.resolve())
        found = [clip for part in workers.map(work, tasks, f"Features ({features.kind})", len) for clip in part]
    values, labels, languages, digests = zip(*found, strict=True)
    return Examples(list(values), np.array(labels), np.array(languages, object), frozenset(digests))


def stable_columns(digital: Examples, calls: Examples) -> list[int]:
    """The features whose Cohen's d between digital speech and calls is under 0.5. Labels play no part."""
    from ..analysis.shift import STABLE_BELOW, cohens_d, stable_features

    shift = cohens_d(*(pd.DataFrame(np.concatenate(side.values), dtype=float) for side in (digital, calls)))
    if not (stable := stable_features(shift)):
        raise UsageError(f'no prosodic feature moves less than d = {STABLE_BELOW} here; use the features "prosody"')
    return [int(column) for column in stable]


def _extract(
    clips: Any, features: Features, most_rows: np.ndarray | None, seed: int, cache: Path | None, indices: range
) -> list[tuple[np.ndarray, int, str, str]]:
    found = []
    for index in indices:
        row = clips[index]
        values = features(row["audio"], cache)
        if most_rows is not None and len(values) > most_rows[index]:
            values = values[generator(seed, row["id"], "frames").permutation(len(values))[: most_rows[index]]]
        found.append((values, row["label"], row["language"], row["audio_digest"]))
    return found
