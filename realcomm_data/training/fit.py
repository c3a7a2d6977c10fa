"""Fitting the reference detector to features."""

import warnings

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture

from ..findings import DataError, UsageError
from ..progress import progress
from ..randomness import generator
from ..schema import LABELS
from .features import Examples, Features
from .model import Gaussians, Linear, ReferenceDetector, Scaler

COMPONENTS = 64
FEWEST_FRAMES_A_COMPONENT = 100
EM_ROUNDS = 20


def fit(
    features: Features,
    examples: Examples,
    weights: np.ndarray | None = None,
    *,
    columns: list[int] | None = None,
    by_language: bool = False,
    components: int = COMPONENTS,
    seed: int = 0,
) -> ReferenceDetector:
    """Two Gaussian mixtures for lfcc, else logistic regression. Both labels count equally, whatever their sizes."""
    if missing := [name for number, name in enumerate(LABELS) if number not in examples.labels]:
        raise DataError.of("coverage", f"the training data has no {' and no '.join(missing)} row; it needs both labels")
    scaler = _scaler(examples, columns or list(range(examples.values[0].shape[1])), by_language)
    sizes = np.array(list(map(len, examples.values)))
    values = np.empty((sizes.sum(), len(scaler.columns)), np.float32)
    for index, place in enumerate(np.split(values, sizes.cumsum()[:-1])):
        place[:] = scaler(examples.values[index], examples.languages[index])
    weights = np.ones(len(sizes)) if weights is None else weights
    weights = weights / np.bincount(examples.labels, weights)[examples.labels]
    labels, weights = examples.labels.repeat(sizes), (weights / sizes).repeat(sizes)
    if features.kind == "lfcc":
        return ReferenceDetector(features, scaler, _gaussians(values, labels, weights, components, seed))
    regression = LogisticRegression(max_iter=2_000).fit(values.astype(float), labels, weights / weights.mean())
    return ReferenceDetector(features, scaler, Linear(regression.coef_[0], regression.intercept_))


def domain_weights(n_digital: int, n_calls: int, call_share: float) -> np.ndarray:
    """A weight for each digital clip and then each call, summing to 1, of which calls have `call_share`."""
    share = call_share if n_calls else 0
    return np.repeat([(1 - share) / n_digital, share / max(n_calls, 1)], [n_digital, n_calls])


def _scaler(examples: Examples, columns: list[int], by_language: bool) -> Scaler:
    table = pd.DataFrame(np.concatenate(examples.values), copy=False)

    def moments(rows: pd.DataFrame, otherwise: np.ndarray) -> np.ndarray:
        # Column by column, because a whole table of frames in float64 would double the peak memory.
        each = (rows[column].astype(float) for column in columns)
        mean, deviation = np.array([(column.mean(), column.std(ddof=0)) for column in each]).T
        varies = deviation > 1e-6 * np.abs(mean)
        return np.where([~np.isnan(mean), varies], [mean, deviation], otherwise)

    pooled = moments(table, np.array([[0], [1]]))
    if not by_language:
        return Scaler(columns, pooled, {})
    if not all(examples.languages):
        raise UsageError("normalising by language needs a language for each example; add a language column")
    languages = examples.languages.repeat([len(values) for values in examples.values])
    return Scaler(columns, pooled, {name: moments(rows, pooled) for name, rows in table.groupby(languages)})


def _gaussians(frames: np.ndarray, labels: np.ndarray, weights: np.ndarray, components: int, seed: int) -> Gaussians:
    fewest = int(np.bincount(labels).min())
    if fewest < 2:
        raise DataError.of("coverage", "one label has under 30 ms of training audio; give it more")
    components = min(components, max(fewest // FEWEST_FRAMES_A_COMPONENT, 1))
    mixtures = []
    for label in progress("Fitting", len(LABELS), "label", range(len(LABELS))):
        own = np.flatnonzero(labels == label)
        # GaussianMixture takes no weights, so frames are repeated or skipped at even steps of their total weight.
        chosen = own[np.searchsorted(np.cumsum(weights[own]), (np.arange(len(own)) + 0.5) / len(own))]
        state = int(generator(seed, label, "gaussians").integers(2**32))
        model = GaussianMixture(
            components,
            covariance_type="diag",
            reg_covar=1e-3,
            max_iter=EM_ROUNDS,
            init_params="k-means++",
            random_state=state,
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            mixtures.append(model.fit(frames[chosen]))
    parts = ("weights_", "means_", "covariances_")
    return Gaussians(*(np.array([getattr(model, part) for model in mixtures], float) for part in parts))
