"""Checking a table of folds against a release. It shares nothing with the code that makes folds."""

from collections.abc import Iterator

import pandas as pd

from ..findings import Finding, count, some
from ..schema import LABELS

# What may not be on both sides of a fold, most specific first.
SHARED = {
    "source_id": ("leak-source", "source"),
    "audio_digest": ("leak-audio", "recording"),
    "group_id": ("leak-group", "source group"),
}
NAMING = ("generator", "language", "configuration", "caller", "receiver")


def audit_folds(rows: pd.DataFrame, folds: pd.DataFrame, name: str = "folds") -> list[Finding]:
    """`rows` is a release's metadata, and `folds` has fold, id and role.

    A fold named after a generator, language, configuration or phone must keep that one out of training.
    """
    known = rows.set_index("id", drop=False)
    findings = []
    for fold, members in folds.groupby("fold", sort=False):
        for code, problem, ids in _faults(known, members, str(fold)):
            findings.append(Finding(code, f"{name}, fold {fold}: {problem}", table=name, ids=tuple(ids)))
    if folds.empty:
        findings.append(Finding("schema", f"{name} holds no fold; write it with `realcomm folds`", table=name))
    return findings


def _faults(known: pd.DataFrame, members: pd.DataFrame, fold: str) -> Iterator[tuple[str, str, list[str]]]:
    places = known.index.get_indexer(members["id"])
    if strangers := members["id"][places < 0].tolist():
        problem = f"{count(len(strangers), 'id')} not in the release ({some(strangers)}); make the folds again"
        yield "unknown-source", problem, strangers
        return
    train, test = (known.iloc[places[members["role"].to_numpy() == role]] for role in ("train", "test"))
    for column, (code, noun) in SHARED.items():
        if both := sorted(set(train[column].unique()) & set(test[column].unique())):
            ids = train["id"][train[column].isin(both)].tolist()
            yield code, f"{count(len(both), noun)} on both sides, as in {some(ids)}; give each one role", ids
            break
    if ids := train["id"][train["split"] == "test"].tolist():
        yield "leak-source", f"it trains on {count(len(ids), 'row')} of the test split ({some(ids)}); remove them", ids
    for role, side in (("train", train), ("test", test)):
        if missing := [label for label in LABELS if not (side["label"] == label).any()]:
            yield "fold-labels", f"the {role} side has no {' and no '.join(missing)} row; it needs both labels", []
    if ids := train["id"][train[list(NAMING)].isin([fold]).any(axis=1)].tolist():
        yield "leak-held-out", f"it trains on {count(len(ids), 'row')} with {fold} ({some(ids)}); remove them", ids
