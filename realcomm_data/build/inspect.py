"""From a corpus's tables to audited rows: listen, split, check."""

from collections.abc import Callable

import pandas as pd

from ..audit.checks import FROM_SOURCE, Audit, check_balance, check_rows
from ..audit.hearing import Hearing, Likeness
from ..corpus.conditions import ring_routes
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
WAVE_PER_WORKER = 2000
BAD_SOURCE = "source left out"


def assign_heard(corpus: Corpus, hearing: Hearing, reassign: bool = False) -> Assignment:
    return assign(corpus, [Twin(twin.first, twin.second, twin.certain) for twin in hearing.twins()], reassign)


def inspect_corpus(
    corpus: Corpus, listener: Listener, release_early: Callable[[pd.DataFrame], object] | None = None
) -> Audit:
    """The audit, whose rows also have `left_out`: why --skip-bad would omit them, or empty.

    `release_early` gets the sound calls of whole conditions while others are still to be heard. Writing them then
    frees their encoded audio before it reaches the disk, so that a large build writes its audio only once.
    """
    hearing = Hearing(corpus.sources, corpus.recipe, listener)
    assignment = assign_heard(corpus, hearing)
    sources = _joined(hearing.sources, assignment.sources, ["group_id", "split"])
    sources["prompt_file"] = [path and str(corpus.resolve(path)) for path in sources["prompt_path"]]

    def checked(sources: pd.DataFrame, calls: pd.DataFrame, twins: list[Likeness]) -> Audit:
        audit = check_rows(sources, calls, twins, corpus.recipe)
        audit.findings = corpus.findings + _not_yet_said(assignment.findings, audit.findings) + audit.findings
        audit.rows["left_out"] = _reasons(audit.rows, audit.findings)
        return audit

    calls, heard = _described_calls(corpus, sources), []
    waves = _waves(calls, WAVE_PER_WORKER * listener.workers.jobs) if release_early else [calls]
    for calls in hearing.calls(waves):
        heard.append(calls)
        is_last = len(heard) == len(waves)
        if release_early and not is_last and assignment.ok and listener.holds_audio(calls["batch"].unique()):
            rows = checked(sources[sources["source_id"].isin(calls["source_id"])], calls, []).rows
            release_early(rows[(rows["domain"] == "call") & (rows["left_out"] == "")])
    audit = checked(sources, pd.concat(heard, ignore_index=True), hearing.twins())
    dropped = corpus.dropped
    labels = pd.concat(
        [sources[["source_id", "label"]], dropped.loc[dropped["condition"].isna(), ["source_id", "label"]]]
    )
    dropped_calls = _joined(dropped[dropped["condition"].notna()], labels, ["label"])[["id", "condition", "label"]]
    check_balance(audit, audit.rows["left_out"] == "", dropped_calls, corpus.recipe)
    return audit


def _described_calls(corpus: Corpus, sources: pd.DataFrame) -> pd.DataFrame:
    """The calls, with what they take from their sources."""
    own, published = corpus.calls, corpus.recipe["release"]["columns"]
    calls = _joined(own, sources, [*FROM_SOURCE, "split", *published])
    calls["split"] = own["split"].where(own["split"].isin(SPLITS), calls["split"])
    for column in published:
        calls[column] = own[column].where(own[column] != "", calls[column])

    seen = {route for split in ("train", "dev") for route in ring_routes(corpus.recipe["rings"][split])}
    trained = calls[calls["split"].isin(["train", "dev"])]
    seen |= set(zip(trained["caller"].tolist(), trained["receiver"].tolist(), strict=True))
    devices = {device for route in seen for device in route}

    def novelty(route: str) -> str:
        ends = tuple(route.split("->"))
        return "seen_route" if ends in seen else "unseen_pair" if devices >= set(ends) else "unseen_device"

    novelties = {route: novelty(route) for route in calls["route"].unique()}
    return calls.assign(route_novelty=calls["route"].map(novelties).astype(object))


def _waves(calls: pd.DataFrame, size: int) -> list[pd.DataFrame]:
    sizes = calls["condition"].value_counts().sort_index()
    numbers = calls["condition"].map((sizes.cumsum() - sizes) // size)
    return [wave for _, wave in calls.groupby(numbers)] or [calls]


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
