"""Reasons not to take an evaluation's figures at face value."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from ..findings import Finding, count, some
from .keys import WHOLE_KEY
from .record import audio_digest
from .systems import System

FEW_GROUPS = 10
TIES_MATTER = 0.0005


def stale_scores(rows: pd.DataFrame, systems: Sequence[System]) -> Iterator[Finding]:
    """A rebuilt release keeps its ids, so only the record can tell that scores are of other audio."""
    for system in systems:
        if (run := system.record) and "audio_digest" in run:
            recorded = system.scores.index[: run["clips"]]
            if audio_digest(rows[rows["id"].astype(object).isin(recorded)]) != run["audio_digest"]:
                message = f"{system.place} was scored on other audio than this release now holds; score it again"
                yield Finding("scores-stale", message, "warning", table=system.place)


def shared_groups(
    trials: pd.DataFrame, in_dev: np.ndarray, in_report: np.ndarray, placed: pd.DataFrame
) -> Iterator[Finding]:
    used = in_dev & placed.notna().any(axis="columns").to_numpy()
    if both := sorted(set(trials["group_id"][used].unique()) & set(trials["group_id"][in_report].unique())):
        message = (
            f"dev shares {count(len(both), 'group')} with the reported trials: {some(both)}; "
            "thresholds and fusion will look better than they are. Keep each group in one split"
        )
        yield Finding("leak-suspected", message, "warning", ids=tuple(both))


def doubts(results: pd.DataFrame, signs: dict[str, int], resamples: int) -> Iterator[Finding]:
    def warning(code: str, message: str) -> Finding:
        return Finding(code, message, "warning")

    pooled = results[results["by"].isna()]
    for system, rows in pooled.dropna(subset="eer").groupby("system", sort=False):
        if system in signs and ((rows["eer"] > 0.5).all() or (rows["eer_low"] > 0.5).any()):
            other = "spoof" if signs[system] > 0 else "bonafide"
            advice = f"if its higher scores mean {other}, say so with --higher-is {other}. Nothing was flipped"
            yield warning(
                "polarity", f"{system} is worse than chance, with an EER of {rows['eer'].max():.2%}; {advice}"
            )
    for row in pooled.itertuples():
        place = row.system if row.domain == WHOLE_KEY else f"{row.system} ({row.domain})"
        if math.isnan(row.eer):
            counts = f"{row.n_bonafide:,} bona fide and {row.n_spoof:,} spoof trials"
            yield Finding("one-class", f"{place}: the EER is undefined for {counts}; evaluate both classes")
        elif abs(row.eer - row.eer_splitting_ties) > TIES_MATTER:
            theirs = f"the ASVspoof 5 scorer, which splits equal scores, gives {row.eer_splitting_ties:.2%}"
            yield warning("ties", f"{place}: the EER is {row.eer:.2%}, and {theirs}; write scores with more digits")
    if resamples and (fewest := pooled["effective_groups"].min()) < FEW_GROUPS:
        worth = f"one class has the worth of only {fewest:.1f} independent groups of sources"
        yield warning("few-groups", f"{worth}, so the intervals are rough; record more speakers")
