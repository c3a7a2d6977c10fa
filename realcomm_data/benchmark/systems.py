"""From the score files that a user names to systems: named, joined, and facing the same way."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ..arguments import listed, require_choice
from ..files import PathLike
from ..findings import DataError, UsageError, count, some
from ..schema import LABELS
from .record import read_record
from .scorefile import check_finite, read_scores

ScoreSource: TypeAlias = PathLike | pd.Series | Mapping[str, float]
Scores: TypeAlias = ScoreSource | Sequence[ScoreSource] | Mapping[str, ScoreSource | Sequence[ScoreSource]]


@dataclass(frozen=True)
class System:
    name: str
    place: str  # what to call it in an error
    scores: pd.Series  # by id; higher means bona fide
    sign: int  # -1 if the scores were given the other way round
    record: dict[str, Any] | None  # how `score` made them


def read_systems(
    scores: Scores, dev: PathLike | Iterable[PathLike], column: Any, higher_is: str | Sequence[str]
) -> list[System]:
    sources, directions, extra = _named_sources(scores), listed(higher_is), listed(dev)
    for direction in directions:
        require_choice("higher_is", direction, LABELS)
    if len(directions) not in (1, len(sources)):
        raise UsageError(f"--higher-is is given {len(directions)} times for {count(len(sources), 'system')}; give one")
    if extra and len(extra) != len(sources):
        raise UsageError(
            f"{count(len(extra), 'dev file')} for {count(len(sources), 'system')}; give one each, in order"
        )
    systems = []
    for number, (name, parts) in enumerate(sources.items()):
        parts = [*parts, *extra[number : number + 1]]
        tables = [_table(part, name, column) for part in parts]
        paths = [Path(part) for part in parts if _is_path(part)]
        sign = 1 if directions[number % len(directions)] == "bonafide" else -1
        if len({table.shape[1] for table in tables}) > 1:
            raise UsageError(f"the files of {name} have different score columns; name one with --column")
        for index, title in enumerate(tables[0]):
            joined = sign * pd.concat([table.iloc[:, index] for table in tables])
            own = name if tables[0].shape[1] == 1 else title if len(sources) == 1 else f"{name}/{title}"
            record = read_record(paths[0]) if paths else None
            systems.append(System(own, " and ".join(map(str, paths)) or name, joined, sign, record))
    return systems


def baselines(names: Sequence[str]) -> dict[str, str]:
    """What each system is compared with: the first one or, among names like AASIST/F, its model's first."""
    firsts: dict[str, str] = {}
    chosen = {name: firsts.setdefault(name.rpartition("/")[0], name) for name in names}
    if len(firsts) == len(names):
        chosen = dict.fromkeys(names, names[0])
    return {name: baseline for name, baseline in chosen.items() if name != baseline}


def _is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def _named_sources(scores: Any) -> dict[str, list[Any]]:
    if isinstance(scores, pd.DataFrame):
        return {str(name): [column] for name, column in scores.items()}
    if isinstance(scores, Mapping) and not all(map(pd.api.types.is_number, scores.values())):
        return {str(name): list(s) if isinstance(s, list | tuple) else [s] for name, s in scores.items()}
    given = (
        list(scores) if isinstance(scores, Iterable) and not isinstance(scores, str | Mapping | pd.Series) else [scores]
    )
    if not given:
        raise UsageError("no scores are given; name at least one score file")
    named = [_name_and_source(source, number) for number, source in enumerate(given, 1)]
    file_names = iter(_distinct_names([Path(source) for name, source in named if name is None]))
    sources: dict[str, list[Any]] = {}
    for name, source in named:
        sources.setdefault(name or next(file_names), []).append(source)
    return sources


def _name_and_source(source: Any, number: int) -> tuple[str | None, Any]:
    if not _is_path(source):
        return str(getattr(source, "name", None) or f"system {number}"), source
    name, equals, path = str(source).partition("=")
    return (name, Path(path).expanduser()) if name and equals and not Path(source).exists() else (None, source)


def _distinct_names(paths: list[Path]) -> list[str]:
    """The files' names, with as much of their folders and endings as tells them apart."""
    whole = [Path(os.path.abspath(path)) for path in paths]  # Not resolve(): a link keeps its own name
    if len(set(whole)) < len(whole):
        raise UsageError(f"a score file is given twice among {some(paths)}; give each once")
    choices = [[path.stem for path in whole]]
    if len({path.name for path in whole}) == 1:
        choices.append([path.parent.name for path in whole])
    choices += [[f"{path.parent.name}/{path.stem}" for path in whole], [path.name for path in whole]]
    return next((names for names in choices if len(set(names)) == len(names)), [str(path) for path in paths])


def _table(source: Any, name: str, column: Any) -> pd.DataFrame:
    if _is_path(source):
        return read_scores(source, column)
    if not isinstance(source, pd.Series | Mapping):
        raise UsageError(f"the scores of {name} have no ids; give a file, a dict of id to score, or a Series by id")
    try:
        series = pd.Series(source, dtype=np.float64)
    except (ValueError, TypeError) as error:
        raise DataError.of("score-not-finite", f"{name}: {error}; give one number for each id") from error
    check_finite(name, series.to_numpy(), series.index.astype(str))
    return series.to_frame()
