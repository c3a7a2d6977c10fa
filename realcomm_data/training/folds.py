"""Folds that each keep one generator, phone, language, configuration or cluster out of training."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ..arguments import require_choice
from ..audio.decode import RATE
from ..audit.folds import audit_folds
from ..files import PathLike
from ..findings import DataError, Finding, Result, UsageError, count, stop_on_errors
from ..progress import progress
from ..randomness import digest, generator
from ..release.clips import Clips
from ..release.loader import load
from ..release.selection import FOLD_COLUMNS, read_folds
from ..schema import LABELS
from .sheets import check_table_path, write_table

FIELDS = ("generator", "device", "language", "configuration", "cluster")
# Of the train split's groups, the share that is tested on when no other split has the held-out value.
BORROWED_SHARE = 1 / 3


@dataclass(kw_only=True)
class Folds(Result):
    table: pd.DataFrame  # fold, id, role
    summary: pd.DataFrame


def make_folds(
    release: PathLike, leave_out: str, out: PathLike | None = None, *, clusters: int = 5, seed: int = 0
) -> Folds:
    """One audited fold for each value of `leave_out`, named after the value.

    A fold trains on the train split without the value, and tests on the test split's rows with it. Where the
    test split lacks the value, the test side comes from dev, or else from groups taken out of train.
    """
    require_choice("the field to leave out", leave_out, FIELDS)
    if out is not None:
        check_table_path(Path(out), FOLD_COLUMNS)
    clips = load(release, "all", "all", sample_rate=RATE, columns=["id"])
    rows = clips.metadata
    if leave_out == "cluster":
        rows["cluster"] = rows["source_id"].map(_clusters(clips, clusters, seed))
    values = rows[["caller", "receiver"] if leave_out == "device" else [leave_out]]
    names = sorted({name for column in values for name in values[column].dropna().unique()})
    if len(names) < 2:
        remedy = "leave out a cluster instead" if leave_out == "generator" else "leave out another field"
        raise UsageError(f"the release has {count(len(names), leave_out)}, and folds need two; {remedy}")

    parts, findings = [], []
    for name in names:
        held = values.isin([name]).any(axis=1)
        # Generators and clusters hold only spoofs, so any bona fide row can stand beside them.
        testable = held | (rows["label"] == "bonafide") if leave_out in ("generator", "cluster") else held
        for test in _test_sides(rows, testable, seed):
            train = (rows["split"] == "train") & ~held & ~rows["group_id"].isin(rows["group_id"][test].unique())
            if all(rows["label"][side].nunique() == len(LABELS) for side in (train, test)):
                parts += [
                    pd.DataFrame({"fold": name, "id": rows["id"][side], "role": role})
                    for role, side in (("train", train), ("test", test))
                ]
                break
        else:
            message = f"{name} has no fold: one side would lack a label; add sources, in more groups"
            findings.append(Finding("coverage", message, "warning"))
    if not parts:
        raise DataError([*findings, Finding("coverage", f"no {leave_out} can be left out; choose another field")])
    table = pd.concat(parts, ignore_index=True)
    stop_on_errors(audit_folds(rows, table))
    if out is not None:
        write_table(Path(out), table)
    return Folds(table=table, summary=_summary(rows, table), findings=findings)


def check_folds(release: PathLike, folds: PathLike) -> Folds:
    """Audit a table of folds that was edited, made elsewhere, or made before the release was rebuilt."""
    rows, table = load(release, "all", "all", columns=["id"]).metadata, read_folds(folds)
    return Folds(table=table, summary=_summary(rows, table), findings=audit_folds(rows, table, str(folds)))


def _test_sides(rows: pd.DataFrame, testable: pd.Series, seed: int) -> Iterator[pd.Series]:
    """The candidates, best first. Each lies within one split."""
    for split in ("test", "dev"):
        yield testable & (rows["split"] == split)
    candidates = testable & (rows["split"] == "train")
    for attempt in range(10):
        groups: list[str] = []
        for label in LABELS:
            own = rows["group_id"][candidates & (rows["label"] == label)].unique()
            order = {group: digest(seed, attempt, group) for group in own}
            groups += sorted(own, key=order.__getitem__)[: int(np.ceil(len(own) * BORROWED_SHARE))]
        yield candidates & rows["group_id"].isin(groups)


def _clusters(clips: Clips, clusters: int, seed: int) -> dict[str, str]:
    """Each synthetic source's cluster, by k-means on the mean and deviation of its LFCCs. The largest is first."""
    from sklearn.cluster import KMeans
    from sklearn.preprocessing import scale

    from .lfcc import lfcc

    spoofs = clips.filter(domain="digital", label="spoof")
    spoofs = spoofs.take(np.argsort(spoofs.metadata["id"].to_numpy()))
    if not 2 <= clusters <= len(spoofs):
        raise UsageError(f"clusters is {clusters}; use from 2 to {len(spoofs)}, the number of synthetic sources")
    frames = (lfcc(row["audio"]) for row in progress("Clustering", len(spoofs), items=spoofs))
    vectors = np.array([np.r_[clip.mean(axis=0), clip.std(axis=0)] for clip in frames], float)
    state = int(generator(seed, "clusters").integers(2**32))
    found = pd.Series(KMeans(clusters, n_init=10, random_state=state).fit_predict(scale(vectors)))
    names = {cluster: f"cluster{rank}" for rank, cluster in enumerate(found.value_counts().index, 1)}
    return dict(zip(spoofs.metadata["id"], found.map(names), strict=True))


def _summary(rows: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    members = table.merge(rows[["id", "label", "group_id", "split"]], on="id")
    lines = []
    for fold, own in members.groupby("fold", sort=False):
        test = own[own["role"] == "test"]
        sizes = {
            f"{role}_{label}": int(((own["role"] == role) & (own["label"] == label)).sum())
            for role in ("train", "test")
            for label in reversed(LABELS)
        }
        tested = {"test_groups": test["group_id"].nunique(), "test_split": " and ".join(test["split"].unique())}
        lines.append({"fold": fold} | sizes | tested)
    return pd.DataFrame(lines)
