"""`validate` and `split`: whether the sources can be assigned, and keeping the assignment."""

from dataclasses import dataclass

import pandas as pd

from ..audit.hearing import Hearing, file_faults
from ..audit.leaks import identical_audio, twin_leaks
from ..corpus.read import Corpus, read_corpus
from ..corpus.saved_splits import save_splits
from ..corpus.split import assign
from ..files import PathLike
from ..findings import Result, stop_on_errors
from ..listening.listener import passing_listener
from .inspect import assign_heard


@dataclass(kw_only=True)
class Splits(Result):
    sources: pd.DataFrame  # source_id, group_id, split, label, language, generator
    moved: pd.DataFrame  # source_id, before, after


def validate_corpus(corpus: PathLike) -> Corpus:
    """The tables, with their faults and with the conflicts between splits that they show. No audio is opened."""
    read = read_corpus(corpus)
    read.findings += [
        finding for finding in assign(read).findings if finding.code not in ("split-empty", "split-ratios")
    ]
    return read


def split_corpus(corpus: PathLike, *, reassign: bool = False, jobs: int | None = None) -> Splits:
    """Assign the sources that have no split yet, or all afresh, and save manifests/splits.csv."""
    with passing_listener(jobs) as listener:
        read = read_corpus(corpus)
        hearing = Hearing(read.sources, read.recipe, listener)
        assignment = assign_heard(read, hearing, reassign)
    sources = assignment.sources.merge(hearing.sources.drop(columns="split"), on="source_id")
    findings = [*read.findings, *file_faults(hearing.sources), *assignment.findings]
    findings += [f for f in identical_audio(sources) if f.code != "leak-audio"]
    findings += twin_leaks(sources, [twin for twin in hearing.twins() if not twin.certain])
    stop_on_errors(findings)
    splits = dict(zip(sources["source_id"], sources["split"], strict=True))
    before = read.saved_splits
    if (after := splits if reassign else before | splits) != before:
        save_splits(read.folder, after)
    moved = [(name, before[name], split) for name, split in splits.items() if before.get(name, split) != split]
    return Splits(
        sources=sources[["source_id", "group_id", "split", "label", "language", "generator"]],
        moved=pd.DataFrame(moved, columns=["source_id", "before", "after"]),
        findings=findings,
    )
