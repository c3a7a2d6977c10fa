"""Detection metrics as pure functions.

Higher scores mean bona fide, and every rate is a fraction. A miss rejects a bona fide trial; a false accept passes
a spoof. The conventions are those of the ASVspoof 5 scorer, with one exception: a threshold cannot fall between
equal scores.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from .findings import DataError

SPOOF_PRIOR = 0.05
MISS_WEIGHT = 1 * (1 - SPOOF_PRIOR)
FALSE_ACCEPT_WEIGHT = 10 * SPOOF_PRIOR


def eer(bonafide_scores: ArrayLike, spoof_scores: ArrayLike) -> float:
    """The equal error rate: the mean of the two error rates where they are closest."""
    miss, false_accept, _ = error_rates(bonafide_scores, spoof_scores)
    return float(equal_error(miss, false_accept))


def eer_splitting_ties(bonafide_scores: ArrayLike, spoof_scores: ArrayLike) -> float:
    """What the ASVspoof 5 scorer gives: it rejects equal scores one at a time, bona fide first."""
    bonafide, spoof = _checked(bonafide_scores, spoof_scores)
    is_bonafide = np.argsort(np.concatenate([bonafide, spoof]), kind="stable") < len(bonafide)
    return float(eer_many(np.arange(len(is_bonafide)), is_bonafide))


def eer_many(sorted_scores: np.ndarray, bonafide: np.ndarray, spoof: np.ndarray | None = None) -> np.ndarray:
    """The EER of one ascending score vector under each of many labellings or weightings.

    `bonafide` and `spoof` are shaped (..., trials) and say how much each trial counts for that class. For label
    permutations, pass booleans as `bonafide` alone. A row that lacks a class gives NaN.
    """
    cuts = reachable_cuts(sorted_scores)
    below = []
    for weights in (bonafide, np.logical_not(bonafide) if spoof is None else spoof):
        totals = np.zeros((*weights.shape[:-1], weights.shape[-1] + 1))
        np.cumsum(weights, axis=-1, out=totals[..., 1:])
        below.append(totals if len(cuts) == totals.shape[-1] else totals[..., cuts])
    return equal_error(*rates(below[0], below[1], below[0][..., -1:], below[1][..., -1:]))


def reachable_cuts(sorted_scores: np.ndarray) -> np.ndarray:
    """How many trials each distinct threshold rejects, from none to all."""
    return np.flatnonzero(np.concatenate([[True], sorted_scores[1:] != sorted_scores[:-1], [True]]))


def rates(
    bonafide_rejected: np.ndarray, spoof_rejected: np.ndarray, n_bonafide: np.ndarray | int, n_spoof: np.ndarray | int
) -> tuple[np.ndarray, np.ndarray]:
    """Miss and false accept rates from counts, rounded as the ASVspoof scorer rounds them."""
    with np.errstate(invalid="ignore"):
        return bonafide_rejected / n_bonafide, (n_spoof - spoof_rejected) / n_spoof


def equal_error(miss: np.ndarray, false_accept: np.ndarray) -> np.ndarray:
    """The mean of the rates at the first of their closest points along the last axis."""
    closest = np.abs(miss - false_accept).argmin(axis=-1)[..., None]
    return (np.take_along_axis(miss, closest, -1) + np.take_along_axis(false_accept, closest, -1))[..., 0] / 2


def error_rates(bonafide_scores: ArrayLike, spoof_scores: ArrayLike) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The DET curve: miss rate, false accept rate and the lowest accepted score, at each distinct threshold."""
    bonafide, spoof = map(np.sort, _checked(bonafide_scores, spoof_scores))
    thresholds = np.append(np.union1d(bonafide, spoof), np.inf)
    rejected = np.searchsorted(bonafide, thresholds), np.searchsorted(spoof, thresholds)
    return *rates(*rejected, len(bonafide), len(spoof)), thresholds


def eer_threshold(bonafide_scores: ArrayLike, spoof_scores: ArrayLike) -> float:
    """Midway between the scores on either side of the EER's operating point. Accept scores at or above it."""
    miss, false_accept, thresholds = error_rates(bonafide_scores, spoof_scores)
    closest = int(np.abs(miss - false_accept).argmin())
    rejected, accepted = thresholds[max(closest - 1, 0)], thresholds[closest]
    middle = rejected / 2 + accepted / 2
    return float(middle if middle > rejected else accepted)


def min_dcf(bonafide_scores: ArrayLike, spoof_scores: ArrayLike) -> float:
    """The lowest normalised detection cost at any threshold."""
    miss, false_accept, _ = error_rates(bonafide_scores, spoof_scores)
    return float(_cost(miss, false_accept).min())


def act_dcf(bonafide_scores: ArrayLike, spoof_scores: ArrayLike) -> float:
    """The normalised detection cost at the Bayes threshold. The scores must be log-likelihood ratios."""
    bonafide, spoof = _checked(bonafide_scores, spoof_scores)
    threshold = -math.log(MISS_WEIGHT / FALSE_ACCEPT_WEIGHT)
    return float(_cost(np.mean(bonafide < threshold), np.mean(spoof >= threshold)))


def cllr(bonafide_scores: ArrayLike, spoof_scores: ArrayLike) -> float:
    """The cost of log-likelihood ratios, in bits."""
    bonafide, spoof = _checked(bonafide_scores, spoof_scores)
    return float((np.logaddexp(0, -bonafide).mean() + np.logaddexp(0, spoof).mean()) / (2 * math.log(2)))


def auc(bonafide_scores: ArrayLike, spoof_scores: ArrayLike) -> float:
    """The chance that a bona fide trial outscores a spoof; a tie counts half."""
    miss, false_accept, _ = error_rates(bonafide_scores, spoof_scores)
    return float(np.trapezoid(1 - false_accept, miss))


def mcnemar(corrected: int, introduced: int) -> float:
    """The exact two-sided p-value for two systems, from the errors that only one or only the other makes."""
    total = corrected + introduced
    fewer = np.arange(1, min(corrected, introduced) + 1)
    log_ways = np.concatenate([[0], np.cumsum(np.log((total - fewer + 1) / fewer))])
    return min(1.0, 2 * math.exp(np.logaddexp.reduce(log_ways) - total * math.log(2)))


def fisher(hits: int, other_hits: int, size: int, other_size: int) -> float:
    """The exact two-sided p-value that two groups share one rate. SciPy's takes half a second to import."""
    both = hits + other_hits
    ways = [math.comb(size, own) * math.comb(other_size, both - own) for own in range(both + 1)]
    return sum(way for way in ways if way <= ways[hits]) / sum(ways)


def _cost(miss: ArrayLike, false_accept: ArrayLike) -> np.ndarray:
    cost = np.multiply(MISS_WEIGHT, miss) + np.multiply(FALSE_ACCEPT_WEIGHT, false_accept)
    return cost / min(MISS_WEIGHT, FALSE_ACCEPT_WEIGHT)


def _checked(bonafide_scores: ArrayLike, spoof_scores: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    bonafide, spoof = (np.asarray(scores, np.float64) for scores in (bonafide_scores, spoof_scores))
    if any(sum(size > 1 for size in scores.shape) > 1 for scores in (bonafide, spoof)):
        message = f"the scores are shaped {bonafide.shape} and {spoof.shape}; give one score for each trial"
        raise DataError.of("score-columns", message)
    if not (bonafide.size and spoof.size):
        message = f"the metric is undefined for {bonafide.size:,} bona fide and {spoof.size:,} spoof scores; give both"
        raise DataError.of("one-class", message)
    if bad := sum(int((~np.isfinite(scores)).sum()) for scores in (bonafide, spoof)):
        message = f"{bad:,} of {bonafide.size + spoof.size:,} scores are NaN or infinite; score those trials again"
        raise DataError.of("score-not-finite", message)
    return bonafide.ravel(), spoof.ravel()
