"""The rows of a release that may be trained on."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..audit.folds import audit_folds
from ..files import PathLike
from ..findings import UsageError, stop_on_errors
from ..release.clips import Clips
from ..release.loader import load
from ..release.selection import Fold, read_fold

COLUMNS = ("id", "label", "language", "audio_digest")


@dataclass(frozen=True)
class Pool:
    digital: Clips
    calls: Clips
    held_out: frozenset[str]  # the audio digest of every row that is kept for scoring


def training_pool(release: PathLike, sample_rate: int | None, fold: Fold | None, filters: Mapping[str, Any]) -> Pool:
    """The train split, or the train side of a fold that passes the audit."""
    if "split" in filters:
        raise UsageError("training takes the train split, or a fold's train side; leave split out")
    everything = load(release, "all", "all", sample_rate=sample_rate, columns=COLUMNS)
    rows = everything.metadata
    allowed, scored = rows["split"] == "train", rows["split"] != "train"
    if fold is not None:
        members = read_fold(fold)
        stop_on_errors(audit_folds(rows, members, str(fold[0])))
        allowed = rows["id"].isin(members["id"][members["role"] == "train"])
        scored = ~allowed
    digital, calls = (everything.take(allowed & (rows["domain"] == domain)) for domain in ("digital", "call"))
    return Pool(*narrowed(digital, calls, filters), frozenset(rows["audio_digest"][scored]))


def narrowed(digital: Clips, calls: Clips, filters: Mapping[str, Any]) -> tuple[Clips, Clips]:
    """Apply `load`'s filters. One on a column that only calls have, such as route, spares the digital rows."""
    rows = digital.metadata
    shared = {name: value for name, value in filters.items() if name not in rows or rows[name].notna().any()}
    return (
        digital.filter(**shared) if shared and len(digital) else digital,
        calls.filter(**filters) if filters and len(calls) else calls,
    )
