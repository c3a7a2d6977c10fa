"""The matcher: the best monotonic path of a source through a recording.

A jitter buffer stalls and then catches up, so the path may slip a frame, or jump, each at a price.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .compiled import compiled
from .fingerprint import BINS, FRAMES_PER_S, NORM, Fingerprint

# In units of one frame that matches perfectly.
SLIP, JUMP = 0.45, 3.0
# Unrelated speech scores below this.
BEYOND_CHANCE = 0.29
EARLY_FRAMES, LATE_FRAMES = 30, 60
LANES = 32
NEARBY = np.ones(FRAMES_PER_S // 2 + 1, np.float32)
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
        total = self.speech.sum()
        if not total:
            return 0.0
        middle = slice(len(NEARBY) // 2, len(NEARBY) // 2 + len(self.speech))
        nearby = np.convolve(self.similarity * self.speech, NEARBY)[middle]
        nearby /= np.convolve(self.speech, NEARBY)[middle] + 1e-6
        spoken = np.sort(nearby[self.speech >= self.speech.max() / 2])
        heard = (self.columns >= 0) & (nearby >= 0.3 * spoken[int(0.8 * len(spoken))])
        return float(self.speech[heard].sum() / total)

    def start_lag_s(self) -> float:
        """Where the source starts in the recording, judged by its first sounds."""
        _, lags, support = self._path()
        return float(lags[np.searchsorted(support.cumsum(), self._edge(support))])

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
        rows = np.flatnonzero(self.columns >= 0)
        lags = (self.columns[rows] - rows - 0.25) / FRAMES_PER_S  # The source frame matched is in either phase.
        return rows, lags, np.maximum(self.similarity[rows], 0) * self.speech[rows]

    def _edge(self, support: np.ndarray) -> float:
        return min(EDGE_FRAMES * max(self.score, 0), float(support.sum()) / 2)


def align(source: Fingerprint, recording: Fingerprint, all_lags: bool = True) -> Alignment:
    """Looks first at the lags at which one lies within the other, and at all lags if that finds less than all."""
    played, heard = source.frames.astype(np.int16), np.zeros((BINS, len(recording) + LANES), np.int16)
    heard[:, : len(recording)] = recording.frames[:, 0].T
    spare = len(recording) - len(source)
    for lags in ((min(spare, 0) - EARLY_FRAMES, max(spare, 0) + LATE_FRAMES), (-len(source), len(recording))):
        total, columns, along = _best_path(played, heard, source.speech, *lags)
        match = Alignment(float(total / NORM**2 / max(source.speech.sum(), 1)), columns, along / NORM**2, source.speech)
        if not all_lags or (match.score >= BEYOND_CHANCE and match.heard_share >= 0.95):
            break
    return match


@compiled(fastmath={"nnan", "ninf", "nsz"})
def _best_path(
    played: np.ndarray, heard: np.ndarray, speech: np.ndarray, least_lag: int, most_lag: int
) -> tuple[float, np.ndarray, np.ndarray]:
    rows, width = len(played), heard.shape[1] - LANES
    slip, jump = np.float32(SLIP * NORM**2), np.float32(JUMP * NORM**2)
    # totals[i + 1, j + 2] is the best path that ends with source frame i on recording frame j.
    # Its zero border lets a path start anywhere in the recording, or late in the source.
    totals = np.zeros((rows + 1, width + 2), np.float32)
    column_best, reach = np.zeros(width + 2, np.float32), np.empty(width, np.float32)
    on_frame, between = np.empty(width + LANES, np.int16), np.empty(width + LANES, np.int16)
    for i in range(rows):
        first = min(max(i + least_lag, 0), width)
        count = max(min(i + most_lag, width) - first, 0)
        # Frames have length NORM, so 16 bits hold their products, and the processor does many at once.
        on_frame[:], between[:] = 0, 0
        for block in range(0, BINS if speech[i] else 0, 8):
            one, other = played[i, 0, block:], played[i, -1, block:]
            for j in range(-(-count // LANES) * LANES):
                a, b = on_frame[j], between[j]
                for k in range(8):
                    value = heard[block + k, np.uint64(first + j)]
                    a, b = np.int16(a + one[k] * value), np.int16(b + other[k] * value)
                on_frame[j], between[j] = a, b

        above, here, weight = totals[i, first:], totals[i + 1, first + 2 :], speech[i]
        earlier = np.float32(0)
        for j in range(count):
            earlier = max(earlier, above[j])
            reach[j] = earlier
        diagonal, straight, skipped = above[1:], above[2:], column_best[first + 1 :]
        for j in range(count):
            skipped[j] = max(skipped[j], diagonal[j])
            before = max(diagonal[j], max(above[j], straight[j]) - slip, max(reach[j], skipped[j]) - jump)
            here[j] = before + weight * np.float32(max(on_frame[j], between[j]))

    i, j = rows - 1, int(np.argmax(totals[rows, 2:]))
    leaving = int(np.argmax(totals[1:, width + 1]))
    if totals[leaving + 1, width + 1] > totals[rows, j + 2]:
        i, j = leaving, width - 1
    total = totals[i + 1, j + 2]
    columns, along = np.full(rows, -1, np.int32), np.zeros(rows, np.float32)
    while i >= 0 and j >= 0:
        x = y = 0
        for k in range(BINS):
            x, y = x + played[i, 0, k] * heard[k, j], y + played[i, -1, k] * heard[k, j]
        columns[i], along[i] = j, max(x, y)
        best, next_i, next_j = totals[i, j + 1], i - 1, j - 1
        for k in (j, j - 2):
            if totals[i, k + 2] - slip > best:
                best, next_j = totals[i, k + 2] - slip, k
        if totals[i + 1, j + 2] - speech[i] * along[i] > best + 1:
            for k in range(j - 1):
                if totals[i, k + 2] - jump > best:
                    best, next_j = totals[i, k + 2] - jump, k
            for k in range(i):
                if totals[k, j + 1] - jump > best:
                    best, next_i, next_j = totals[k, j + 1] - jump, k - 1, j - 1
        i, j = next_i, next_j
    return total, columns, along
