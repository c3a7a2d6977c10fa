"""Every check, over sources and calls that have been heard and given their splits."""

from dataclasses import dataclass, field

import pandas as pd

from ..findings import Finding, Result
from ..recipe import Recipe
from . import leaks
from .coverage import coverage_findings, coverage_grid
from .hearing import Likeness, file_faults
from .pairs import judge_pairs, uneven_losses
from .shortcuts import shortcut_findings, shortcut_table

FROM_SOURCE = ["label", "language", "generator", "speaker_id", "text", "group_id"]


@dataclass(kw_only=True)
class Audit(Result):
    name: str
    simulated: bool
    rows: pd.DataFrame  # every source and call, with its split and measurements
    coverage: pd.DataFrame = field(default_factory=pd.DataFrame)
    shortcuts: pd.DataFrame = field(default_factory=pd.DataFrame)

    @property
    def pairs(self) -> pd.DataFrame:
        """What the pair check measured for each call."""
        shown = [
            "id",
            "source_id",
            "path",
            "split",
            "condition",
            "offset_s",
            "match_score",
            "heard_share",
            "pair_status",
        ]
        return self.rows.loc[self.rows["domain"] == "call", shown]


def check_rows(sources: pd.DataFrame, calls: pd.DataFrame, twins: list[Likeness], recipe: Recipe) -> Audit:
    """The faults of single rows, and the leaks."""
    status, pair_findings = judge_pairs(calls, sources)
    rows = pd.concat(
        [sources.assign(domain="digital"), calls.assign(domain="call", pair_status=status)], ignore_index=True
    )
    words = [column for column in rows if not pd.api.types.is_numeric_dtype(rows[column])]
    rows[words] = rows[words].astype(object).fillna("")
    findings = [
        *file_faults(rows),
        *pair_findings,
        *leaks.source_leaks(rows),
        *leaks.group_leaks(sources, recipe),
        *leaks.device_leaks(calls, recipe),
        *leaks.identical_audio(rows),
        *leaks.twin_leaks(sources, twins),
    ]
    return Audit(name=recipe["name"], simulated=recipe["simulated"], rows=rows, findings=findings)


def check_balance(audit: Audit, sound: pd.Series, dropped_calls: pd.DataFrame, recipe: Recipe) -> None:
    """Add what can only be said of the whole: of the `sound` rows, which are those that would be released."""
    rows = audit.rows[sound]
    sources, calls = rows[rows["domain"] == "digital"], rows[rows["domain"] == "call"]
    audit.coverage, audit.shortcuts = coverage_grid(calls), shortcut_table(rows)
    lost = audit.rows.assign(lost=~sound | (audit.rows["pair_status"] == "doubtful"))
    lost = pd.concat(
        [lost.loc[lost["domain"] == "call", ["id", "condition", "label", "lost"]], dropped_calls.assign(lost=True)]
    )
    found: list[Finding] = [*coverage_findings(sources, calls, audit.coverage, recipe), *uneven_losses(lost)]
    audit.findings += [*found, *shortcut_findings(audit.shortcuts)]
