"""The matcher: the best monotonic path of a source through a recording, and what it says."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .compiled import compiled
from .fingerprint import FRAMES_PER_S, PHASES, Fingerprint

# Unrelated speech scores below this.
BEYOND_CHANCE = 0.29
EARLY_FRAMES, LATE_FRAMES = 30, 60
NEARBY = FRAMES_PER_S // 4
EDGE_FRAMES, TREND_FRAMES = 4, 50
FASTEST_CATCH_UP, STILL_CATCHING_UP = 0.3, 0.9


@dataclass(frozen=True)
class Alignment:
    score: float  # mean similarity over the source's speech, less the price of slips and jumps
    columns: np.ndarray  # for each source frame, the recording's frame, or -1
    similarity: np.ndarray  # for each source frame, its cosine with that frame
    speech: np.ndarray

    @property
    def evidence(self) -> float:
        """The score before averaging: a long match is worth more than a short one."""
        return self.score * float(self.speech.sum())

    @cached_property
    def heard_share(self) -> float:
        """The share of the source's speech around which the match is near its usual strength."""
        nearby = _nearby_mean(self.similarity, self.speech)
        spoken = np.sort(nearby[self.speech >= self.speech.max() / 2])
        heard = (self.columns >= 0) & (nearby >= 0.3 * spoken[int(0.8 * len(spoken))])
        return float(self.speech @ heard / (self.speech.sum() or 1))

    def start_lag_s(self) -> float:
        """Where the source starts in the recording, judged by its first sounds."""
        _, lags, support = self._path()
        return float(lags[support.cumsum().searchsorted(self._edge(support))])

    def end_lag_s(self) -> float:
        """How late the recording is when the source ends.

        A jitter buffer that is still catching up at the last sounds goes on in the pause after them.
        """
        rows, lags, support = self._path()
        last = len(rows) - 1 - np.searchsorted(support[::-1].cumsum(), self._edge(support) / 2)
        stalls = np.flatnonzero(np.diff(lags[: last + 1]) > 2.5 / FRAMES_PER_S) + 1
        recent = slice(max(last - TREND_FRAMES, stalls.max(initial=0)), last + 1)
        if np.count_nonzero(support[recent]) < TREND_FRAMES / 4:
            return float(lags[last])
        slope, lag = np.polyfit(rows[recent] - rows[last], lags[recent], 1, w=np.sqrt(support[recent]))
        per_frame = np.clip(slope, -FASTEST_CATCH_UP / FRAMES_PER_S, 0)
        return float(lag + STILL_CATCHING_UP * per_frame * (len(self.columns) - rows[last]))

    def _path(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rows = (self.columns >= 0).nonzero()[0]
        lags = (self.columns[rows] - rows - 0.25) / FRAMES_PER_S  # The source frame matched is in either phase.
        return rows, lags, np.maximum(self.similarity[rows], 0) * self.speech[rows]

    def _edge(self, support: np.ndarray) -> float:
        return min(EDGE_FRAMES * max(self.score, 0), float(support.sum()) / 2)


def align(source: Fingerprint, recording: Fingerprint, all_lags: bool = True) -> Alignment:
    """Looks first at the lags at which one lies within the other, and at all lags if that finds less than all."""
    from .path import best_path

    played = np.ascontiguousarray(source.frames.repeat(PHASES, 1) if source.frames.shape[1] == 1 else source.frames)
    heard = np.ascontiguousarray(recording.frames[:, 0])
    spare, speech = len(recording) - len(source), source.speech
    for lags in ((min(spare, 0) - EARLY_FRAMES, max(spare, 0) + LATE_FRAMES), (-len(source), len(recording))):
        score, columns, along = best_path(played, heard, speech, *lags)
        match = Alignment(score, columns, along, speech)
        if not all_lags or (match.score >= BEYOND_CHANCE and match.heard_share >= 0.95):
            break
    return match


@compiled()
def _nearby_mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    means, total, weight = np.empty(len(values)), 0.0, 0.0
    for at in range(-NEARBY, len(values)):
        for edge, sign in ((at + NEARBY, 1), (at - NEARBY - 1, -1)):
            if 0 <= edge < len(values):
                total, weight = total + sign * values[edge] * weights[edge], weight + sign * weights[edge]
        means[max(at, 0)] = total / weight if weight else 0
    return means
