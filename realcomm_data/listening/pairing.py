"""Measuring a call against its source, and against whatever else it might be."""

from typing import Any

import numpy as np

from ..audio.align import BEYOND_CHANCE, Alignment, align
from ..audio.decode import live_channels
from ..audio.fingerprint import FRAMES_PER_S, Fingerprint, fingerprint
from ..audio.index import index_keys
from .clips import Clip
from .library import Library

CANDIDATES = 8
SPEEDS = (2, 1 / 2, 3, 1 / 3, 48 / 44.1, 44.1 / 48, 44.1 / 16, 22.05 / 16, 24 / 16)


def pair(samples: np.ndarray, rate: int, clip: Clip, library: Library) -> tuple[int, dict[str, Any]]:
    """The channel that holds the source, and the evidence on which the audit judges the pair."""
    assert clip.source is not None
    source = library.entries[clip.source].fingerprint()
    tried = []
    for channel in live_channels(samples) if clip.channel is None else [clip.channel]:
        sound = fingerprint(samples[:, channel], rate)
        tried.append((align(source, sound), channel, sound))
    match, channel, sound = max(tried, key=lambda attempt: attempt[0].score)
    evidence: dict[str, Any] = {
        "match_score": _rounded(match),
        "offset_s": round(match.start_lag_s(), 3),
        "heard_share": round(match.heard_share, 3),
        "speech_frames": float(source.speech.sum()),
    }
    rivals = set(clip.rivals)
    # A call that scores higher is its source, or one of that source's known rivals.
    if match.score < BEYOND_CHANCE:
        rivals |= set(library.likely(index_keys(sound), CANDIDATES)) - {clip.source}
        evidence["searched"] = True
    if match.score < BEYOND_CHANCE * 0.75 or len(sound) < 0.6 * len(source):
        evidence |= _other_speed(source, samples[:, channel], rate, max(BEYOND_CHANCE, 1.5 * match.score))
    scores = [(library.entries[rival], align(library.entries[rival].fingerprint(), sound)) for rival in rivals]
    evidence["rivals"] = sorted((entry.digest, _rounded(m)) for entry, m in scores if m.score > match.score - 0.05)
    return channel, evidence


def _rounded(match: Alignment) -> float:
    return round(min(max(match.score, 0), 1), 3)


def _other_speed(source: Fingerprint, samples: np.ndarray, rate: int, to_beat: float) -> dict[str, float]:
    """Whether the samples match when their header's rate is disbelieved."""
    for speed in SPEEDS:
        true_rate = round(rate / speed)
        fits = 0.8 < len(samples) / true_rate / (len(source) / FRAMES_PER_S) < 2.5
        if fits and align(source, fingerprint(samples, true_rate)).score > to_beat:
            return {"speed": speed}
    return {}
