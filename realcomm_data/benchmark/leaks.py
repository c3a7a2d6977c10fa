"""Keeping a model from being judged on what it was trained on."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..findings import DataError, Finding, count, some
from .systems import System

# A model knows its training clips by the start of their audio digests. Ids would not do: unrelated releases share
# them, and a rebuilt release may rename its groups.
MARK_LENGTH = 16


def check_fold(model: Mapping[str, Any], fold: str, subject: str) -> None:
    """`model` is a description. One that says nothing of folds is a user's own, whose training is unknown."""
    if (own := model.get("fold", fold)) != fold:
        problem = f"{subject} was trained on {'no fold' if own is None else f'fold {own}'}"
        remedy = f"train with --folds FILE --fold {fold}"
        raise DataError.of("leak-held-out", f"{problem}, so it may know what fold {fold} leaves out; {remedy}")


def scoring_leaks(
    trained_on: Iterable[str], rows: pd.DataFrame, scored: pd.DataFrame, fold_train: pd.DataFrame | None
) -> Iterator[Finding]:
    """`rows` is the whole release. Scoring its train split is a fair way to see the fit, so that is only a warning."""
    known = rows[rows["audio_digest"].str[:MARK_LENGTH].isin(list(trained_on))]
    if fold_train is not None and (ids := known["id"][~_among(known, fold_train, "audio_digest")].tolist()):
        problem = f"the model was trained on {count(len(ids), 'clip')} outside this fold's train side ({some(ids)})"
        yield Finding("leak-held-out", f"{problem}; train it again with this file of folds", ids=tuple(ids))
    for split, leaked in scored[_among(scored, known, "group_id")].groupby("split", sort=False):
        groups = leaked["group_id"].unique().tolist()
        problem = f"the model was trained on {count(len(groups), 'source group')} of {split} ({some(groups)})"
        if split == "train" and fold_train is None:
            yield Finding("train-split", f"{problem}; these scores show its fit, and are no result", "warning")
        else:
            yield Finding("leak-group", f"{problem}; train it again on this release", ids=tuple(leaked["id"]))


def recorded_leaks(trials: pd.DataFrame, systems: Sequence[System], judged: np.ndarray) -> Iterator[Finding]:
    """A table of features is scored whole, so its record lists the rows that the model was trained on."""
    for system in systems:
        if ids := system.record and system.record.get("trained_on"):
            known = trials[trials["id"].isin(ids)]
            if groups := trials["group_id"][judged & _among(trials, known, "group_id")].unique().tolist():
                problem = f"its model was trained on {count(len(groups), 'group')} judged here ({some(groups)})"
                yield Finding("leak-group", f"{system.place}: {problem}; train it with this key", table=system.place)


def _among(rows: pd.DataFrame, others: pd.DataFrame, column: str) -> np.ndarray:
    return rows[column].astype(object).isin(others[column].unique().tolist()).to_numpy()
