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


def shift_table(rows: pd.DataFrame, features: pd.DataFrame) -> pd.DataFrame:
    """d for each feature over all calls (with no condition), then in each condition against its own sources."""
    is_call = rows["domain"] == "call"
    sources, parts = rows.loc[~is_call, "source_id"], []
    for condition, calls in [(None, rows[is_call]), *rows[is_call].groupby("condition")]:
        digital, call = features.loc[sources.index[sources.isin(calls["source_id"])]], features.loc[calls.index]
        d = cohens_d(digital, call)
        columns = {"digital_mean": digital.mean(), "call_mean": call.mean(), "cohens_d": d}
        counts = {"n_digital": digital.count(), "n_call": call.count()}
        stable = d.index.isin(stable_features(d))
        parts.append(pd.DataFrame({"condition": condition, "feature": d.index, **columns, "stable": stable, **counts}))
    return pd.concat(parts, ignore_index=True).astype({"condition": "str"})
