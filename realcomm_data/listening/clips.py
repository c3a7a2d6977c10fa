"""Cutting clips out of files, each file decoded once."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..audio.containers import AudioError
from ..audio.decode import MAX_RECORDING_S, Recording, open_recording
from ..files import read_span

MAX_SOURCE_S = 120
MAX_CALL_S = 180
END_SLACK_S = 0.25

Place = tuple[str, tuple[int, int] | None]  # a file, and the span within it


class Clip(NamedTuple):
    file: str
    start: float | None = None
    end: float | None = None
    channel: int | None = None
    span: tuple[int, int] | None = None  # position and size of the audio inside a release's shard
    is_call: bool = False
    source: int | None = None  # a call's source, as its place in the library
    rivals: tuple[int, ...] = ()  # sources that sound like it or share its text
    lane: str = ""  # new clips in one lane leave the batches of other lanes as they were

    @property
    def place(self) -> Place:
        return self.file, self.span


@dataclass(frozen=True)
class Cut:
    samples: np.ndarray  # int16 (frames, channels)
    original_rate: int
    original_codec: str


def cut_clips(
    clips: Sequence[Clip], rate: int, held: Mapping[Place, bytes] | None = None
) -> Iterator[Cut | AudioError]:
    """One answer a clip. Clips of one file must be neighbours. `held` has the audio that has been read already."""
    for (file, span), neighbours in groupby(clips, lambda clip: clip.place):
        group = list(neighbours)
        whole = all(clip.start is None and clip.end is None for clip in group)
        try:
            source = (held or {}).get((file, span)) or (read_span(file, *span) if span else Path(file))
            with open_recording(source, rate, _limit_s(group[0]) if whole else MAX_RECORDING_S) as recording:
                for clip in group:
                    yield _cut(recording, clip)
        except AudioError as error:
            yield from [_too_long(group[0]) if whole and "longer" in error.problem else error] * len(group)


def _limit_s(clip: Clip) -> int:
    return MAX_CALL_S if clip.is_call else MAX_SOURCE_S


def _too_long(clip: Clip) -> AudioError:
    remedy = "give start and end, or let `realcomm ingest` find them" if clip.is_call else "cut it into utterances"
    return AudioError("too-large", f"is longer than one utterance may be ({_limit_s(clip)} s); {remedy}")


def _cut(recording: Recording, clip: Clip) -> Cut | AudioError:
    length_s = recording.frames / recording.rate
    start, end = clip.start or 0, clip.end or length_s
    if end > length_s + END_SLACK_S or round(start * recording.rate) >= recording.frames:
        problem = f"ends at {length_s:.2f} s, before the cut at {max(start, end):g} s; correct start and end"
        return AudioError("audio-truncated", problem)
    if end - start > _limit_s(clip):
        return _too_long(clip)
    if (clip.channel or 0) >= recording.channels:
        return AudioError("schema", f"has no channel {clip.channel}; channels count from 0, or leave the cell empty")
    first = round(start * recording.rate)
    samples = recording.read(first, max(round(end * recording.rate), first + 1))
    return Cut(samples, recording.original_rate, recording.original_codec)
