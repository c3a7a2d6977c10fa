"""Intervals for EERs, from resampling whole groups of sources.

Every slice, domain and system sees the same draws, so the difference between any two is paired.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse, special

from ..metrics import equal_error, rates, reachable_cuts
from ..progress import progress
from ..randomness import generator

TAIL = 0.025
CELLS_AT_ONCE = 2**23


class GroupedScores:
    """One set of trials, sorted once, whose EER can be had cheaply for any weighting of their groups.

    The sorted trials are cut into blocks. A sparse product gives the error rates at the blocks' edges, and only the
    block in which the two rates cross is walked trial by trial. Resamples cross near the observed crossing, so blocks
    are short there and grow with the distance from it.
    """

    def __init__(self, scores: np.ndarray, is_bonafide: np.ndarray, groups: np.ndarray, n_groups: int) -> None:
        order = np.argsort(scores)
        self._is_bonafide, self._groups = is_bonafide[order], groups[order]
        self._cuts = reachable_cuts(scores[order])
        balance = np.cumsum(np.where(self._is_bonafide, 1 / is_bonafide.sum(), 1 / (~is_bonafide).sum()))
        reach = 64 * (1.4 ** np.arange(36) - 1)
        wanted = np.searchsorted(balance, 1) + np.concatenate([-reach, reach])
        self._edge_cuts = np.unique(np.searchsorted(self._cuts, wanted.clip(0, len(scores))))
        n_blocks = len(self._edge_cuts) - 1
        blocks = np.repeat(np.arange(n_blocks), np.diff(self._cuts[self._edge_cuts]))
        places = blocks + n_blocks * ~self._is_bonafide, self._groups
        self._counts = sparse.csc_array((np.ones(len(scores), np.float32), places), (2 * n_blocks, n_groups))

    def eer(self, weights: np.ndarray) -> np.ndarray:
        """One EER for each column of `weights`, shaped (groups, resamples). NaN where a class was not drawn."""
        in_blocks = (self._counts @ weights).reshape(2, -1, weights.shape[1])
        below = np.pad(np.cumsum(in_blocks, axis=1, dtype=np.float64), ((0, 0), (1, 0), (0, 0)))
        totals = below[:, -1]
        miss, false_accept = rates(below[0], below[1], totals[0], totals[1])
        crossing = (miss < false_accept).sum(axis=0) - 1
        result = np.full(weights.shape[1], np.nan)
        for block in np.unique(crossing[crossing >= 0]):
            draws = np.flatnonzero(crossing == block)
            cuts = self._cuts[self._edge_cuts[block] : self._edge_cuts[block + 1] + 1]
            inside = slice(cuts[0], cuts[-1])
            drawn = weights[np.ix_(self._groups[inside], draws)].T
            bonafide = drawn * self._is_bonafide[inside]
            steps = np.concatenate([below[:, block, draws, None], [bonafide, drawn - bonafide]], axis=-1)
            rejected = steps.cumsum(axis=-1)[..., cuts - cuts[0]]
            result[draws] = equal_error(*rates(rejected[0], rejected[1], *totals[:, draws, None]))
        return result


def resampled_eers(sets: Sequence[GroupedScores], n_groups: int, resamples: int, seed: int) -> np.ndarray:
    """Shaped (sets, resamples)."""
    parts = [np.empty((len(sets), 0))]
    with progress("Resampling", resamples * len(sets), "EER") as bar:
        for weights in group_weights(n_groups, resamples, seed):
            parts.append(np.empty((len(sets), weights.shape[1])))
            for out, scores in zip(parts[-1], sets, strict=True):
                out[:] = scores.eer(weights)
                bar.update(len(out))
    return np.hstack(parts)


def group_weights(n_groups: int, resamples: int, seed: int) -> Iterator[np.ndarray]:
    """How often each group is drawn, shaped (groups, resamples), a bounded number of resamples at a time."""
    random = generator(seed, "bootstrap")
    step = max(1, min(CELLS_AT_ONCE // n_groups, 2000))
    for start in range(0, resamples, step):
        weights = np.empty((min(step, resamples - start), n_groups), np.float32)
        for row in weights:
            row[:] = np.bincount(random.integers(n_groups, size=n_groups), minlength=n_groups)
        yield np.ascontiguousarray(weights.T)


def effective_groups(is_bonafide: np.ndarray, groups: np.ndarray) -> float:
    """How many equal groups the scarcer class is worth (Kish). One large group among small ones is worth few."""
    sizes = [np.bincount(groups[chosen]).astype(float) for chosen in (is_bonafide, ~is_bonafide)]
    return float(min(size.sum() ** 2 / np.square(size).sum() for size in sizes))


def interval(estimate: float, draws: np.ndarray, groups: float, lowest: float = 0) -> tuple[float, float]:
    """The 95% percentile interval, expanded as Student's t expands the normal, since few groups understate spread.

    With fewer than two groups nothing is known of the spread, and the interval runs from `lowest` to 1.
    """
    draws = draws[~np.isnan(draws)]
    if not len(draws):
        return np.nan, np.nan
    if groups < 2:
        return lowest, 1.0
    tail = special.ndtr(np.sqrt(groups / (groups - 1)) * special.stdtrit(groups - 1, TAIL))
    low, high = np.quantile(draws, [tail, 1 - tail])
    return float(min(low, estimate)), float(max(high, estimate))


def unseen_error_rate(n_sources: int) -> float:
    """The error rate that so many sources can hide: resampling flawless scores would claim an EER of exactly 0."""
    return 1 - TAIL ** (1 / n_sources)
