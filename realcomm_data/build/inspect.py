"""From a corpus's tables to audited rows: listen, split, check."""

import pandas as pd

from ..audit.checks import FROM_SOURCE, Audit, check_balance, check_rows
from ..audit.hearing import Hearing
from ..corpus.read import Corpus
from ..corpus.split import Assignment, Twin, assign
from ..findings import Finding, errors
from ..listening.listener import Listener
from ..schema import SPLITS

# Faults of a row's own, which leaving that row out mends.
ROW_FAULTS = frozenset(
    {"schema", "duplicate-id", "unknown-source", "too-large", "pair-mismatch", "pair-truncated"}
    | {"audio-missing", "audio-unreadable", "audio-truncated", "audio-silent"}
)
BAD_SOURCE = "source left out"


def assign_heard(corpus: Corpus, hearing: Hearing, reassign: bool = False) -> Assignment:
    return assign(corpus, [Twin(twin.first, twin.second, twin.certain) for twin in hearing.twins()], reassign)


def inspect_corpus(corpus: Corpus, listener: Listener) -> Audit:
    """The audit, whose rows also have `left_out`: why --skip-bad would omit them, or empty."""
    hearing = Hearing(corpus.sources, corpus.recipe, listener)
    assignment = assign_heard(corpus, hearing)
    sources = _joined(hearing.sources, assignment.sources, ["group_id", "split"])
    sources["prompt_file"] = [path and str(corpus.resolve(path)) for path in sources["prompt_path"]]
    heard = hearing.calls(corpus.calls)
    calls = _joined(heard, sources, [*FROM_SOURCE, "split"])
    calls["split"] = heard["split"].where(heard["split"].isin(SPLITS), calls["split"])
    for column, inherited in _joined(heard, sources, corpus.recipe["release"]["columns"]).items():
        if column in corpus.recipe["release"]["columns"]:
            calls[column] = heard[column].where(heard[column] != "", inherited)

    audit = check_rows(sources, calls, hearing.twins(), corpus.recipe)
    audit.findings = corpus.findings + _not_yet_said(assignment.findings, audit.findings) + audit.findings
    audit.rows["left_out"] = _reasons(audit.rows, audit.findings)
    dropped = corpus.dropped
    labels = pd.concat(
        [sources[["source_id", "label"]], dropped.loc[dropped["condition"].isna(), ["source_id", "label"]]]
    )
    dropped_calls = _joined(dropped[dropped["condition"].notna()], labels, ["label"])[["id", "condition", "label"]]
    check_balance(audit, audit.rows["left_out"] == "", dropped_calls, corpus.recipe)
    return audit


def _joined(rows: pd.DataFrame, sources: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """`rows` with these columns of their sources; empty for a source that is not there."""
    known = sources.drop_duplicates("source_id").set_index("source_id")[columns]
    found = known.astype(object).reindex(rows["source_id"], fill_value="").set_index(rows.index)
    return rows.assign(**found)


def _not_yet_said(conflicts: list[Finding], audited: list[Finding]) -> list[Finding]:
    """A conflict is left out when the audit has seen one of its own links leak."""
    leaks = [(finding.code, set(finding.ids)) for finding in errors(audited) if finding.code.startswith("leak")]
    return [
        conflict
        for conflict in conflicts
        if not any(
            code == conflict.code and len(ids & {*conflict.ids}) >= min(len(conflict.ids), 2) for code, ids in leaks
        )
    ]


def _reasons(rows: pd.DataFrame, findings: list[Finding]) -> pd.Series:
    faults = {(f.table, f.row): f.code for f in reversed(errors(findings)) if f.code in ROW_FAULTS}
    places = zip(rows["table"].tolist(), rows["row"].tolist(), strict=True)
    reasons = pd.Series([faults.get(place, "") for place in places], rows.index, object)
    good = rows["source_id"][(rows["domain"] == "digital") & (reasons == "")]
    return reasons.where((reasons != "") | rows["source_id"].isin(good), BAD_SOURCE)
