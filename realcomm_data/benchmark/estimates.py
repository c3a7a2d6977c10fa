"""The metrics of every slice of every system, and paired differences between them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from .. import metrics
from .bootstrap import GroupedScores, effective_groups, interval, resampled_eers, unseen_error_rate
from .slices import Slice, make_slices

METRICS = {
    "min_dcf": metrics.min_dcf,
    "act_dcf": metrics.act_dcf,
    "cllr": metrics.cllr,
    "auc": metrics.auc,
    "eer_splitting_ties": metrics.eer_splitting_ties,
}
PLACE = ["system", "split", "domain", "by", "value"]
RESULT_COLUMNS = [*PLACE, "eer", "eer_low", "eer_high", "n_bonafide", "n_spoof", "effective_groups", *METRICS]
CHANGE_COLUMNS = ["system", "split", "comparison", "eer_before", "eer_after", "change", "change_low", "change_high"]
GAIN_COLUMNS = [*PLACE, "baseline", "gain", "gain_low", "gain_high", "verdict"]
TO_CALL, TO_DENOISED = "digital to call", "denoising off to on"
# The digital rows that were recorded. It is a slice only so that the change to calls compares the same sources.
RECORDED = "recorded sources"

Key = tuple[str, str, str | None, str | None]  # system, domain, by, value


@dataclass
class Estimate:
    row: dict[str, Any]
    n_sources: int
    draws: np.ndarray = field(default_factory=lambda: np.empty(0))


def estimate_all(
    trials: pd.DataFrame, scores: pd.DataFrame, by: Sequence[str], resamples: int, seed: int
) -> dict[Key, Estimate]:
    """`scores` has a column for each system, with NaN for the trials that it is not judged on."""
    is_bonafide = (trials["label"] == "bonafide").to_numpy()
    groups, group_names = pd.factorize(trials["group_id"], sort=True)
    sources = pd.factorize(trials["source_id"])[0]
    slices_of: dict[bytes, list[Slice]] = {}
    estimates, resampled = {}, {}
    for system, column in scores.items():
        values, scored = column.to_numpy(), column.notna().to_numpy()
        if scored.tobytes() not in slices_of:
            slices_of[scored.tobytes()] = [*make_slices(trials[scored], by), *_recorded(trials[scored])]
        split = "+".join(trials["split"][scored].unique())
        for part in slices_of[scored.tobytes()]:
            key = system, part.domain, part.by, part.value
            chosen, labels = values[part.rows], is_bonafide[part.rows]
            bonafide, spoof = np.sort(chosen[labels]), np.sort(chosen[~labels])
            row = dict(zip(PLACE, (system, split, *key[1:]), strict=True))
            row |= {"n_bonafide": len(bonafide), "n_spoof": len(spoof)}
            if len(bonafide) and len(spoof):
                row |= {name: metric(bonafide, spoof) for name, metric in (METRICS | {"eer": metrics.eer}).items()}
                row["effective_groups"] = effective_groups(labels, groups[part.rows])
                resampled[key] = GroupedScores(chosen, labels, groups[part.rows], len(group_names))
            estimates[key] = Estimate(row, len(pd.unique(sources[part.rows])))
    all_draws = resampled_eers(list(resampled.values()), len(group_names), resamples, seed)
    for key, draws in zip(resampled, all_draws, strict=True):
        estimate = estimates[key]
        low, high = interval(estimate.row["eer"], draws, estimate.row["effective_groups"])
        estimate.row |= {"eer_low": low, "eer_high": np.maximum(high, unseen_error_rate(estimate.n_sources))}
        estimate.draws = draws
    return estimates


def result_table(estimates: Mapping[Key, Estimate]) -> pd.DataFrame:
    return pd.DataFrame([e.row for e in estimates.values() if e.row["by"] != RECORDED], columns=RESULT_COLUMNS)


def change_table(estimates: Mapping[Key, Estimate]) -> pd.DataFrame:
    """What the call, and what denoising, does to each system's EER on the same sources."""
    rows = []
    for system in dict.fromkeys(key[0] for key in estimates):
        sides: dict[str, list[Key]] = {
            TO_CALL: [(system, "digital", RECORDED, None), (system, "call", None, None)],
            TO_DENOISED: [(system, "call", "denoising", "off"), (system, "call", "denoising", "on")],
        }
        for comparison, keys in sides.items():
            before, after = map(estimates.get, keys)
            if before and after and (change := _difference(after, before)):
                rows.append([system, after.row["split"], comparison, before.row["eer"], after.row["eer"], *change])
    return pd.DataFrame(rows, columns=CHANGE_COLUMNS)


def gain_table(estimates: Mapping[Key, Estimate], baselines: Mapping[str, str]) -> pd.DataFrame:
    """How far each system lowers its baseline's EER, slice by slice."""
    rows = []
    for (system, domain, by, value), estimate in estimates.items():
        baseline = estimates.get((baselines.get(system, ""), domain, by, value))
        if by != RECORDED and baseline and (gain := _difference(baseline, estimate)):
            verdict = "gain" if gain[1] > 0 else "regression" if gain[2] < 0 else "unclear"
            rows.append([*(estimate.row[name] for name in PLACE), baselines[system], *gain, verdict])
    return pd.DataFrame(rows, columns=GAIN_COLUMNS)


def _difference(first: Estimate, second: Estimate) -> tuple[float, float, float] | None:
    if "eer" not in first.row or "eer" not in second.row:
        return None
    difference = first.row["eer"] - second.row["eer"]
    groups = min(first.row["effective_groups"], second.row["effective_groups"])
    return difference, *interval(difference, first.draws - second.draws, groups, lowest=-1)


def _recorded(trials: pd.DataFrame) -> Iterator[Slice]:
    called = trials["source_id"][trials["domain"] == "call"].unique()
    recorded = (trials["domain"] == "digital") & trials["source_id"].astype(object).isin(called)
    if recorded.any():
        yield Slice("digital", RECORDED, None, trials.index[recorded].to_numpy())
