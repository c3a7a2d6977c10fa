"""`ingest` for recorders' files under any names: what they hold is found by listening."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from ..audio.containers import AudioError
from ..audit.hearing import Hearing
from ..audit.leaks import device_leaks
from ..audit.pairs import WHOLE
from ..corpus.adding import Ingest, add_rows, checked_rows, given_files, path_cell
from ..corpus.named_files import readable_corpus
from ..corpus.plan import is_playlist, playlist_sources
from ..corpus.read import Corpus
from ..files import PathLike
from ..findings import DataError, Finding, UsageError, count, some, stop_on_errors
from ..listening.listener import passing_listener
from ..listening.locate import Locate, Located, locate

MARGIN_S = 0.1
Take = tuple[tuple[bool, float], dict[str, str]]  # (whole, score), and the row's cells


def ingest_recordings(
    corpus: PathLike,
    paths: PathLike | Iterable[PathLike],
    *,
    route: str,
    injection: str,
    denoising: str,
    mode: str = "",
    jobs: int | None = None,
) -> Ingest:
    """Find the sources in long calls or in clips, all of one condition, and add them to a new calls table."""
    read, files = readable_corpus(corpus), given_files(paths)
    condition = {"route": route, "injection": injection, "mode": mode, "denoising": denoising}
    name = _condition_name(condition, read)
    stop_on_errors(list(_listed_elsewhere(read, files, name)))
    if playlists_given := [str(file) for file in files if is_playlist(file)]:
        message = f"{some(playlists_given, 3)}: this is what to play; give the receiver's recording of it"
        raise DataError([Finding("playlist", message, paths=tuple(playlists_given))])
    sources = playlist_sources(read).drop_duplicates("source_id").set_index("source_id", drop=False)
    with passing_listener(jobs) as listener:
        hearing = Hearing(read.sources, read.recipe, listener)
        if not listener.library:
            raise DataError.of("empty", "the corpus has no readable sources to listen for; add them first")
        names = [hearing.names[place][0] if hearing.names[place] else "" for place in range(len(listener.entries))]
        playlists = sources.groupby(["split", "planned"]).ngroup().reindex(names, fill_value=-1).to_numpy()
        tasks = [Locate(str(file), listener.library, playlists) for file in files]
        located = list(listener.workers.map(locate, tasks, "Finding sources", unit="file"))

    durations = dict(zip(hearing.sources["source_id"], hearing.sources["duration_s"], strict=True))
    takes: dict[str, list[Take]] = defaultdict(list)
    findings = []
    for file, answer in zip(files, located, strict=True):
        path = path_cell(read, file)
        if isinstance(answer, AudioError):
            findings.append(Finding(answer.code, f"{path} {answer}", paths=(path,)))
        elif not answer.hits:
            findings.append(
                Finding("not-found", f"no source was found in {path}; listen to it", "warning", paths=(path,))
            )
        else:
            for source, take in _takes(answer, names, durations):
                takes[source].append((take[0], {"path": path, **take[1], **condition}))
    if not takes:
        findings.append(Finding("not-found", "no source was found; check that the files are calls of this corpus"))

    best = {source: max(options, key=lambda take: take[0]) for source, options in takes.items()}
    findings += _choices_made(takes, best)
    rows = checked_rows([cells for (whole, _), cells in best.values() if whole], "call", read.recipe)
    splits = rows["source_id"].map(sources["split"])
    findings += device_leaks(rows.assign(split=splits, table=None), read.recipe)
    stop_on_errors(findings)
    have = {*best, *read.calls["source_id"][read.calls["condition"] == name]}
    if absent := sorted(set(sources.index[sources["planned"] & sources["split"].isin(splits)]) - have):
        message = f"{count(len(absent), 'planned source')} not found ({some(absent)}); `realcomm plan` makes a playlist"
        findings.append(Finding("not-found", message, "warning", ids=tuple(absent)))
    return add_rows(read, "call", rows, findings)


def _condition_name(condition: dict[str, str], corpus: Corpus) -> str:
    try:
        rows: pd.DataFrame = checked_rows([{"path": "-", "source_id": "-", **condition}], "call", corpus.recipe)
    except DataError as error:
        raise UsageError("\n".join(finding.message.removeprefix("-: ") for finding in error.findings)) from None
    return rows["condition"][0]


def _listed_elsewhere(corpus: Corpus, files: list[Path], condition: str) -> Iterator[Finding]:
    calls = corpus.calls[corpus.calls["file"].isin(set(map(str, files))) & (corpus.calls["condition"] != condition)]
    for call in calls.drop_duplicates("file").itertuples():
        message = (
            f"{call.path} is listed as {call.condition} in {call.table}; check the condition, or remove those rows"
        )
        yield Finding("already-listed", message, table=call.table, paths=(call.path,))


def _takes(located: Located, names: list[str], durations: dict[str, float]) -> Iterator[tuple[str, Take]]:
    for hit in located.hits:
        if source := names[hit.source]:
            start = max(hit.start_s - MARGIN_S, 0)
            end = min(hit.end_lag_s + durations[source] + MARGIN_S, located.duration_s)
            cells = {"source_id": source, "start": f"{start:.3f}", "end": f"{end:.3f}"}
            cells |= {"channel": str(hit.channel)} if located.channels > 1 else {}
            yield source, ((hit.heard_share >= WHOLE, hit.score), cells)


def _choices_made(takes: dict[str, list[Take]], best: dict[str, Take]) -> Iterator[Finding]:
    for source, ((whole, _), cells) in best.items():
        place = f"{cells['start']} s of {cells['path']}"
        if not whole:
            message = f"only part of {source} is at {place}, so it is not added; record it again"
            yield Finding("partial", message, "warning", ids=(source,), paths=(cells["path"],))
        elif len(takes[source]) > 1:
            message = f"{source} was played {len(takes[source])} times; the best is kept, at {place}"
            yield Finding("replayed", message, "warning", ids=(source,), paths=(cells["path"],))
