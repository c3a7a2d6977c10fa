"""Joining scores to trials, with none missing, unknown or repeated."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from ..findings import Finding, count, some, stop_on_errors
from .cells import AUDIO_ENDING

FOLDER_AND_ENDING = re.compile(rf"^.*[/\\]|{AUDIO_ENDING}$")


def attach_scores(rows: pd.DataFrame, scores: pd.Series, split: str, name: str | None = None) -> np.ndarray:
    """Each row's score, or NaN. `rows` holds all splits; in `split`, a domain is scored wholly or not at all."""
    name = name or str(scores.name or "the scores")
    placed, findings = place_scores(rows, scores, name)
    stop_on_errors(findings + missing_trials(rows, placed, (rows["split"] == split).to_numpy(), name, split))
    return placed


def place_scores(rows: pd.DataFrame, scores: pd.Series, name: str) -> tuple[np.ndarray, list[Finding]]:
    """Each row's score, or NaN, and the errors. An id may be written as the path of its audio file."""
    known, given = pd.Index(rows["id"], dtype=object), scores.index.astype(str).astype(object)
    places = known.get_indexer(given)
    if (loose := places < 0).any():
        by_stem = pd.Series(range(len(known)), _stems(known))
        by_stem = by_stem[~by_stem.index.duplicated(keep=False)]
        places[loose] = by_stem.reindex(_stems(given[loose]), fill_value=-1)
    findings = []
    if unknown := given[places < 0].tolist():
        remedy = f"score the same release or key, whose ids look like {known[0]}"
        if len(unknown) < len(given):
            remedy += ", or remove their lines if they are of a split that this one lacks"
        findings.append(_fault("trial-unknown", name, unknown, "not among the trials", remedy))
    found = places[places >= 0]
    if repeated := known[np.bincount(found, minlength=len(known)) > 1].tolist():
        findings.append(_fault("trial-repeated", name, repeated, "scored more than once", "keep one score for each"))
    placed = np.full(len(rows), np.nan)
    placed[found] = scores.to_numpy()[places >= 0]
    return placed, findings


def missing_trials(rows: pd.DataFrame, placed: np.ndarray, wanted: np.ndarray, name: str, part: str) -> list[Finding]:
    """Errors if the `wanted` rows have no score at all, or a domain among them has only some."""
    scored = ~np.isnan(placed)
    begun = rows["domain"].isin(rows["domain"][wanted & scored].unique()).to_numpy()
    remedy = "score them too, since leaving trials out changes the result"
    if not begun.any():
        begun = wanted
        if others := rows["split"][scored].unique().tolist():
            remedy = f"these scores are for {' and '.join(others)}: score {part}, or choose with --split"
    missing = rows["id"][wanted & begun & ~scored].tolist()
    problem = f"of the {(wanted & begun).sum():,} in {part} without a score"
    return [_fault("trial-missing", name, missing, problem, remedy)] if missing else []


def _stems(ids: Iterable[str]) -> list[str]:
    return [FOLDER_AND_ENDING.sub("", name) for name in ids]


def _fault(code: str, name: str, ids: list[str], problem: str, remedy: str) -> Finding:
    message = f"{name}: {count(len(ids), 'trial')} {problem}: {some(ids)}; {remedy}"
    return Finding(code, message, table=name, ids=tuple(ids))
