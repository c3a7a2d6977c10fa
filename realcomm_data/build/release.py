"""`build`: from a corpus to a release."""

import os
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from ..audit.checks import Audit
from ..audit.shortcuts import shortcut_summary
from ..corpus.read import Corpus, read_corpus
from ..corpus.saved_splits import NAME as SAVED
from ..corpus.saved_splits import save_splits
from ..files import PathLike
from ..findings import DataError, Finding, Result, count, errors, stop_on_errors
from ..listening.listener import Listener, passing_listener
from ..listening.workspace import Workspace
from ..parallel import Workers
from ..release.card import render_card
from ..release.manifest import Manifest
from ..release.store import building, check_destination, commit
from ..schema import SPLITS
from .inspect import ROW_FAULTS, inspect_corpus
from .sharding import Sharder

NOTED = ("group-overlap", "ungrouped", "pair-imbalance")


@dataclass(kw_only=True)
class Build(Result):
    folder: Path
    counts: pd.DataFrame  # rows for each split and domain
    left_out: dict[str, int]
    shards: int
    shards_written: int


def build_release(
    corpus: PathLike, out: PathLike, *, skip_bad: bool = False, jobs: int | None = None, scheduler: str | None = None
) -> Build:
    """Validate, split, audit and write. Raises DataError with every finding if there are errors."""
    folder = Path(os.path.abspath(out))
    read = read_corpus(corpus)
    check_destination(folder)
    if not read.ok and not skip_bad:
        # Nothing will be written, but the audio's faults belong in the same report.
        with passing_listener(jobs, scheduler, read.folder) as listener:
            raise DataError(inspect_corpus(read, listener).findings)
    if read.sources.empty:
        message = "the corpus has no sources; fill in manifests/sources.csv, or add them with `realcomm ingest`"
        raise DataError([*read.findings, Finding("empty", message)])

    audio = read.recipe["audio"]
    with (
        building(folder) as work,
        Workers(jobs, scheduler) as workers,
        Listener(workers, Workspace(work, audio["sample_rate"], audio["format"], keeps_audio=True)) as listener,
    ):
        sharder = Sharder(read.recipe, listener, folder)
        audit = inspect_corpus(read, listener, sharder.write_early)
        findings = _with_rows_skipped(audit) if skip_bad else audit.findings
        stop_on_errors(findings)
        rows = audit.rows[audit.rows["left_out"] == ""]
        shards = sharder.write(rows)
        summary = _summary(read, audit, findings)
        recipe = {key: value for key, value in read.recipe.items() if key != "import"}
        manifest = Manifest(recipe, shards, summary)
        findings += _save_splits(read, audit.rows)
        findings += commit(folder, manifest, render_card(manifest, _card_rows(rows)), listener.used_keys)
    counts = rows.groupby(["split", "domain"], as_index=False).agg(rows=("id", "size"))
    counts = counts.sort_values("split", key=lambda names: names.map(SPLITS.index), kind="stable", ignore_index=True)
    return Build(
        folder=folder,
        counts=counts,
        left_out=summary["left_out"],
        shards=len(shards),
        shards_written=sum(shard.path in sharder.written for shard in shards),
        findings=findings,
    )


def _card_rows(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(**{column: rows[column].mask(rows[column] == "") for column in ("generator", "condition")})


def _with_rows_skipped(audit: Audit) -> list[Finding]:
    kept = audit.rows["left_out"] == ""
    skipped = set(zip(audit.rows["table"][~kept], audit.rows["row"][~kept], strict=True))
    findings = [
        replace(f, severity="warning", message=f"{f.message} (left out)")
        if f.code in ROW_FAULTS and (f.table, f.row) in skipped
        else f
        for f in audit.findings
    ]
    emptied = sorted(set(audit.rows["split"]) - set(audit.rows["split"][kept]) - {""})
    if emptied or not kept.any():
        where = " and ".join(emptied) or "the release"
        findings.append(Finding("split-empty", f"leaving out the bad rows leaves nothing in {where}; mend them"))
    return findings


def _summary(corpus: Corpus, audit: Audit, findings: list[Finding]) -> dict[str, Any]:
    """What the release says of its audit. Other findings' messages hold paths, so they are only counted."""
    left_out = Counter(reason for reason in audit.rows["left_out"].tolist() if reason)
    left_out["review = drop"] = len(corpus.dropped)
    notes = [f"{finding.message.partition('; ')[0]}." for finding in findings if finding.code in NOTED]
    if distinct := len(corpus.recipe["audit"]["distinct"]):
        notes.append(
            f"The curators listened to {count(distinct, 'pair')} of similar sources and recorded them as distinct."
        )
    if kept := int((audit.rows["pair_status"] == "kept").sum()):
        notes.append(f"The curators listened to {count(kept, 'call')} that the pair check doubted, and kept them.")
    warnings = Counter(
        f.code for f in findings if f.code not in ROW_FAULTS and f.code not in ("audio-unlisted", "table-unused")
    )
    return {
        "errors": len(errors(findings)),
        "warnings": dict(sorted(warnings.items())),
        "left_out": dict(sorted((+left_out).items())),
        "notes": notes,
        "shortcuts": shortcut_summary(audit.shortcuts).to_dict("records"),
    }


def _save_splits(corpus: Corpus, rows: pd.DataFrame) -> list[Finding]:
    sources = rows[(rows["domain"] == "digital") & (rows["split"] != "")]
    splits = corpus.saved_splits | dict(zip(sources["source_id"], sources["split"], strict=True))
    try:
        if splits != corpus.saved_splits:
            save_splits(corpus.folder, splits)
    except OSError as error:
        if os.access(corpus.folder / "manifests", os.W_OK):
            raise
        message = f"{SAVED} cannot be written ({error.strerror}), so adding data may move sources; "
        return [Finding("splits-unsaved", message + "run `realcomm split` where the corpus is writable", "warning")]
    return []
