"""Running a measurement over clips: each distinct sound once, in parallel, and through the cache."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import soxr

from ..audio.containers import AudioError
from ..audio.decode import RATE, read_audio
from ..files import sha256
from ..findings import DataError
from ..parallel import Workers
from ..release.clips import Clips
from .cache import Cache


@dataclass(frozen=True)
class Meter:
    """`function(clips, language)` gives one value for each clip, and must be importable by a worker."""

    metric: str
    model: str
    function: Callable[[Iterable[np.ndarray], str], list[Any]]
    clips_per_task: int
    rate: int = RATE
    by_language: bool = False
    cached: bool = True


def each(function: Callable[[np.ndarray], Any]) -> Callable[[Iterable[np.ndarray], str], list[Any]]:
    return partial(_each, function)


@dataclass(frozen=True)
class Runner:
    workers: Workers
    cache: Path
    on_cluster: bool = False

    def clips(self, meter: Meter, clips: Clips) -> list[Any]:
        rows = clips.metadata
        languages = rows["language"].tolist() if meter.by_language else [""] * len(rows)
        keys = [
            f"{sound} {clips.sample_rate} {language}"
            for sound, language in zip(rows["audio_digest"], languages, strict=True)
        ]
        return self._run(meter, keys, languages, lambda places: _Rows(clips, places, meter.rate))

    def files(self, meter: Meter, paths: Sequence[Path]) -> list[Any]:
        keys = [sha256(path) for path in paths]
        return self._run(meter, keys, [""] * len(keys), lambda places: _Files([paths[n] for n in places], meter.rate))

    def _run(
        self, meter: Meter, keys: list[str], languages: list[str], audio: Callable[[list[int]], Iterable[np.ndarray]]
    ) -> list[Any]:
        cache = Cache(self.cache, meter.metric, meter.model) if meter.cached else None
        known = cache.read(set(keys)) if cache else {}
        missing = defaultdict(list)
        for place in {key: place for place, key in enumerate(keys) if key not in known}.values():
            missing[languages[place]].append(place)
        size = meter.clips_per_task
        parts = [places[n : n + size] for places in missing.values() for n in range(0, len(places), size)]
        tasks = [(audio(part), languages[part[0]], len(part)) for part in parts]
        # Starting processes would cost more than one task does.
        workers = self.workers if len(tasks) > 1 or self.on_cluster else Workers(1)
        answers = workers.map(partial(_measure, meter), tasks, meter.metric, size=lambda task: task[2])
        for part, values in zip(parts, answers, strict=True):
            fresh = {keys[place]: value for place, value in zip(part, values, strict=True)}
            if cache:
                cache.add(fresh)
            known |= fresh
        return [known[key] for key in keys]


@dataclass(frozen=True)
class _Rows:
    clips: Clips
    places: Sequence[int]
    rate: int

    def __iter__(self) -> Iterator[np.ndarray]:
        for place in self.places:
            samples, stored = self.clips[place]["audio"], self.clips.sample_rate
            yield samples if stored == self.rate else soxr.resample(samples, stored, self.rate)

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker is sent its own rows alone, cut out only when their turn comes."""
        return _Rows, (self.clips.take(self.places), range(len(self.places)), self.rate)


@dataclass(frozen=True)
class _Files:
    paths: list[Path]
    rate: int

    def __iter__(self) -> Iterator[np.ndarray]:
        for path in self.paths:
            try:
                yield read_audio(path, self.rate)
            except AudioError as error:
                raise DataError.of(error.code, f"{path} {error}") from error


def _each(function: Callable[[np.ndarray], Any], clips: Iterable[np.ndarray], _language: str) -> list[Any]:
    return [function(samples) for samples in clips]


def _measure(meter: Meter, task: tuple[Iterable[np.ndarray], str, int]) -> list[Any]:
    return meter.function(task[0], task[1])
