"""`evaluate`: score files to result tables, with no audio read."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..arguments import require_choice
from ..files import PathLike
from ..findings import Finding, Result, UsageError, count, some, stop_on_errors
from ..release.reader import Reader
from . import decisions
from .decisions import FUSED, Scored
from .doubts import doubts, shared_groups, stale_scores
from .estimates import change_table, estimate_all, gain_table, result_table
from .folds import score_folds, worst_folds
from .keys import open_key, read_key
from .leaks import recorded_leaks
from .slices import resolve_by
from .systems import Scores, System, baselines, read_systems
from .trials import missing_trials, place_scores

MAX_RESAMPLES = 100_000


@dataclass(kw_only=True)
class Evaluation(Result):
    """Rates are fractions. A table that does not apply is empty."""

    name: str
    simulated: bool
    resamples: int
    results: pd.DataFrame  # each system, domain and slice
    changes: pd.DataFrame  # digital to call, and denoising off to on
    gains: pd.DataFrame  # each slice, against the baseline system
    decisions: pd.DataFrame  # at a threshold
    mcnemar: pd.DataFrame
    fusion: pd.DataFrame  # the weights
    worst: pd.DataFrame  # with folds, the worst in each domain
    runs: dict[str, dict[str, Any]]  # model and input, for the systems that `score` made
    scored: Scored = field(repr=False)  # the reported trials and their scores

    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: value for name, value in vars(self).items() if isinstance(value, pd.DataFrame)}


def evaluate(
    key: PathLike | pd.DataFrame,
    scores: Scores,
    *,
    split: str | None = None,
    by: str | Sequence[str] = (),
    higher_is: str | Sequence[str] = "bonafide",
    column: str | int | Sequence[str | int] | None = None,
    dev: PathLike | Sequence[PathLike] = (),
    dev_key: PathLike | pd.DataFrame | None = None,
    threshold: float | None = None,
    fuse: bool = False,
    folds: PathLike | None = None,
    resamples: int = 1000,
    seed: int = 0,
) -> Evaluation:
    """Evaluate one or more systems. The first is the baseline that the others are compared with.

    key: a release folder or Hub repo, an ASVspoof key, or a table with id, label and optionally split and group_id.
    scores: files, each as a path or "NAME=PATH"; or a dict from name to a file, several files, or scores by id.
    split: the split to report; "test" unless given, or unless a key file holds only dev trials.
    by: columns to slice by, beyond configuration and denoising; "route+configuration" crosses two; or "all".
    higher_is: "bonafide" or "spoof", for all systems or for each.
    column: which columns hold scores, in files that have several.
    dev, dev_key: each system's dev scores, and the dev trials, where they are in files of their own.
    threshold: decide at this score, and not at the EER point of dev.
    fuse: add a system that combines the others, fitted on dev.
    folds: a file from `realcomm folds`. Each score file is then one fold's, and is judged on that fold's test rows.
    """
    _check_options(resamples, threshold, folds is not None and bool(split or fuse or dev or dev_key is not None))
    opened = open_key(key)
    trials = read_key(opened) if dev_key is None else _with_dev_key(read_key(opened), read_key(dev_key))
    systems = read_systems(scores, dev, column, higher_is)
    manifest = opened.manifest if isinstance(opened, Reader) else None
    in_dev = np.zeros(len(trials), bool)
    if folds is None:
        split = _reported_split(trials, split, from_release=manifest is not None)
        in_report = (trials["split"] == split).to_numpy()
        in_dev = (trials["split"] == "dev").to_numpy() & (split != "dev")
        placed, findings = _placed(trials, systems, in_report, in_dev, split)
    else:
        systems, placed, findings = score_folds(trials, systems, folds)
        in_report = placed.notna().any(axis="columns").to_numpy()

    if split != "train":
        stop_on_errors(list(recorded_leaks(trials, systems, in_report | in_dev)))
    if manifest:
        findings += stale_scores(trials, systems)
    scored, fusion = Scored(trials, placed), pd.DataFrame()
    if fuse:
        _check_fusion(systems, split)
        placed[FUSED], fusion = decisions.fuse(scored, in_report)
    reported = scored.take(in_report)
    compared = {} if folds else baselines(list(placed))
    estimates = estimate_all(reported.trials, reported.scores, resolve_by(by, reported.trials), resamples, seed)
    results = result_table(estimates)

    signs = {system.name: system.sign for system in systems}
    given = {} if threshold is None else {name: sign * threshold for name, sign in signs.items()}
    thresholds = decisions.fix_thresholds(reported, scored.take(in_dev), given)
    decided = decisions.decision_table(reported, thresholds)
    decided["threshold"] *= [signs.get(name, 1) for name in decided["system"]]
    return Evaluation(
        findings=[*findings, *shared_groups(trials, in_dev, in_report, placed), *doubts(results, signs, resamples)],
        name=manifest.recipe["name"] if manifest else "key" if isinstance(key, pd.DataFrame) else Path(key).name,
        simulated=bool(manifest and manifest.recipe["simulated"]),
        resamples=resamples,
        results=results,
        changes=change_table(estimates),
        gains=gain_table(estimates, compared),
        decisions=decided,
        mcnemar=decisions.mcnemar_table(reported, thresholds, compared),
        fusion=fusion,
        worst=worst_folds(results) if folds else pd.DataFrame(),
        runs={system.name: system.record for system in systems if system.record},
        scored=reported,
    )


def _check_options(resamples: int, threshold: float | None, clashes_with_folds: bool) -> None:
    if not 0 <= resamples <= MAX_RESAMPLES or 0 < resamples < 100:
        raise UsageError(f"resamples is {resamples}; use 100 to {MAX_RESAMPLES:,}, or 0 for no intervals")
    if threshold is not None and not math.isfinite(threshold):
        raise UsageError(f"threshold is {threshold}; use a finite number")
    if clashes_with_folds:
        raise UsageError(
            "a fold names its own test rows and has no dev; leave out --split, --fuse, --dev and --dev-key"
        )


def _check_fusion(systems: Sequence[System], split: str | None) -> None:
    if len(systems) < 2:
        raise UsageError("fusion needs two or more systems; give their score files")
    if split == "dev":
        raise UsageError("fusion is fitted on dev, so it cannot be judged there; report the test split")
    if any(system.name == FUSED for system in systems):
        raise UsageError(f"a system is already named {FUSED}; rename it with NAME=FILE")


def _with_dev_key(trials: pd.DataFrame, dev: pd.DataFrame) -> pd.DataFrame:
    if len(both := dev["id"][dev["id"].astype(object).isin(trials["id"].tolist())]):
        raise UsageError(f"the key and the dev key share {count(len(both), 'trial')}: {some(both)}; keep them apart")
    return pd.concat([trials, dev.assign(split="dev")], ignore_index=True)


def _reported_split(trials: pd.DataFrame, split: str | None, from_release: bool) -> str:
    present = trials["split"].unique().tolist()
    split = split or ("dev" if present == ["dev"] and not from_release else "test")
    require_choice("split", split, present)
    return split


def _placed(
    trials: pd.DataFrame, systems: Sequence[System], in_report: np.ndarray, in_dev: np.ndarray, split: str
) -> tuple[pd.DataFrame, list[Finding]]:
    columns, findings = {}, []
    for system in systems:
        placed, faults = place_scores(trials, system.scores, system.place)
        findings += faults + missing_trials(trials, placed, in_report, system.place, split)
        if not np.isnan(placed[in_dev]).all():
            findings += missing_trials(trials, placed, in_dev, system.place, "dev")
        columns[system.name] = placed
    stop_on_errors(findings)
    if split == "train":
        message = "these are train rows: the figures show how well a detector fits them, and are no benchmark result"
        findings.append(Finding("train-split", message, "warning"))
    return pd.DataFrame(columns), findings
