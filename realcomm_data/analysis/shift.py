"""How far each feature moves between digital speech and calls."""

import numpy as np
import pandas as pd

STABLE_BELOW = 0.5


def cohens_d(digital: pd.DataFrame, call: pd.DataFrame) -> pd.Series:
    """For each column, the call mean less the digital mean, in pooled standard deviations. NaN cells are skipped."""
    squares = sum(np.square(side - side.mean()).sum() for side in (digital, call))
    freedom = digital.count() + call.count() - 2
    difference = call.mean() - digital.mean()
    return (difference / np.sqrt(squares / freedom)).mask(difference == 0, 0.0).where(freedom > 0)


def stable_features(d: pd.Series, limit: float = STABLE_BELOW) -> list[str]:
    """The features with |d| under `limit`. For training, `d` must come from the train and dev splits alone."""
    return list(d.index[d.abs() < limit])
