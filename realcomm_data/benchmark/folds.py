"""Evaluating folds: each has its own detector, judged on its own test rows."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..files import PathLike
from ..findings import DataError, Finding, UsageError, count, some, stop_on_errors
from ..release.selection import read_folds
from .leaks import check_fold
from .systems import System
from .trials import missing_trials, place_scores


def score_folds(
    trials: pd.DataFrame, systems: Sequence[System], folds: PathLike
) -> tuple[list[System], pd.DataFrame, list[Finding]]:
    """The systems renamed after their folds, their scores with NaN outside each fold's test rows, and warnings."""
    tested = _test_rows(trials, folds)
    matched: dict[str, System] = {}
    columns, findings = {}, []
    for system in systems:
        placed, faults = place_scores(trials, system.scores, system.place)
        stop_on_errors(faults)
        fold = _fold_of(system, ~np.isnan(placed), tested, trials["domain"])
        if system.record:
            check_fold(system.record["model"], fold, f"the model behind {system.place}")
        if fold in matched:
            raise UsageError(f"{matched[fold].place} and {system.place} are both for fold {fold}; write FOLD=FILE")
        findings += missing_trials(trials, placed, tested[fold], system.place, f"fold {fold}")
        matched[fold], columns[fold] = replace(system, name=fold), np.where(tested[fold], placed, np.nan)
    stop_on_errors(findings)
    if unscored := [fold for fold in tested if fold not in matched]:
        message = f"no scores for {count(len(unscored), 'fold')}: {some(unscored)}; the worst may be among them"
        findings.append(Finding("coverage", message, "warning", table=str(folds)))
    order = [fold for fold in tested if fold in matched]
    return [matched[fold] for fold in order], pd.DataFrame(columns)[order], findings


def worst_folds(results: pd.DataFrame) -> pd.DataFrame:
    """The fold with the highest EER in each domain."""
    pooled = results[results["by"].isna() & results["eer"].notna()]
    worst = pooled.loc[pooled.groupby("domain", sort=False)["eer"].idxmax()]
    return worst[["domain", "system", "eer", "eer_low", "eer_high"]].rename(columns={"system": "fold"})


def _test_rows(trials: pd.DataFrame, folds: PathLike) -> dict[str, np.ndarray]:
    table = read_folds(folds)
    table["place"] = pd.Index(trials["id"], dtype=object).get_indexer(table["id"])
    if len(unknown := table["id"][table["place"] < 0].unique()):
        message = f"{folds}: {count(len(unknown), 'id')} not among the trials: {some(unknown)}; make the folds again"
        raise DataError.of("trial-unknown", message)
    table["group"] = trials["group_id"].to_numpy()[table["place"]]
    tested = {}
    for fold, rows in table.groupby("fold", sort=False):
        test = rows["role"] == "test"
        if both := sorted(set(rows["group"][test]) & set(rows["group"][~test])):
            message = f"{folds}: fold {fold} trains and tests on the groups {some(both)}; give each group one role"
            raise DataError.of("leak-group", message)
        if not test.any():
            raise DataError.of("schema", f"{folds}: fold {fold} has no test row; write it with `realcomm folds`")
        tested[fold] = np.isin(np.arange(len(trials)), rows["place"][test])
    return tested


def _fold_of(system: System, scored: np.ndarray, tested: dict[str, np.ndarray], domains: pd.Series) -> str:
    """By its name, its record or the trials that it holds, else by a fold's name within its own."""
    if system.name in tested:
        return system.name
    if system.record and system.record.get("fold") in tested:
        return system.record["fold"]
    in_domains = domains.isin(domains[scored].unique()).to_numpy()
    by_trials = [fold for fold, rows in tested.items() if np.array_equal(rows & in_domains, scored)]
    by_name = [fold for fold in tested if re.search(rf"(?i)(?<![^\W_]){re.escape(fold)}(?![^\W_])", system.name)]
    for matches in (by_trials, by_name):
        if len(matches) == 1:
            return matches[0]
    raise UsageError(f"cannot tell which fold {system.place} is for; write FOLD=FILE, with one of {some(tested, 20)}")
