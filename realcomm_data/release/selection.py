"""Choosing a release's rows by column, id or fold."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from ..arguments import listed, require_choice
from ..files import PathLike
from ..findings import DataError, UsageError, count, some, stop_on_errors, use_one_of
from ..tables import read_table

Fold = tuple[PathLike, str]  # a file from `realcomm folds`, and the name of a fold in it
FOLD_COLUMNS = ("fold", "id", "role")
ROLES = ("train", "test")
SAME_BUT_FOR_DENOISING = ["source_id", "route", "configuration"]


def filtered(rows: pd.DataFrame, filters: Mapping[str, Any]) -> pd.DataFrame:
    """The rows that pass every filter: a value, several values, None for an empty cell, or a test of the column."""
    keep = pd.Series(True, rows.index)
    for name, wanted in filters.items():
        if name not in rows:
            raise UsageError(f'there is no column or option "{name}"; {use_one_of(name, rows.columns)}')
        column = rows[name]
        if callable(wanted):
            keep &= wanted(column)
            continue
        values, choices = listed(wanted), set(column.dropna().unique().tolist())
        for value in values:
            if value is not None and value not in choices:
                remedy = use_one_of(value, sorted(choices)) if choices else "it is empty in all these rows"
                raise UsageError(f"no row here has {name}={value!r}; {remedy}")
        keep &= column.isin([value for value in values if value is not None]) | (column.isna() & (None in values))
    if not keep.any():
        raise UsageError(f"no row passes the filters on {' and '.join(filters)}; loosen one")
    return rows[keep]


def with_ids(rows: pd.DataFrame, ids: Iterable[str], place: str) -> pd.DataFrame:
    wanted = set(listed(ids))
    if not wanted:
        raise UsageError("ids is empty; give at least one id, or leave it out")
    found = rows[rows["id"].astype(object).isin(wanted)]
    if unknown := sorted(map(str, wanted.difference(found["id"].tolist()))):
        raise UsageError(f"{count(len(unknown), 'id')} not in {place}: {some(unknown)}; check the config and split")
    return found


def read_folds(path: PathLike) -> pd.DataFrame:
    """A table written by `realcomm folds`: fold, id and role, indexed by row."""
    table, findings = read_table(Path(path), FOLD_COLUMNS)
    stop_on_errors(findings)
    if missing := [column for column in FOLD_COLUMNS if column not in table]:
        raise DataError.of("schema", f"{path} has no column {some(missing)}; write it with `realcomm folds`")
    table = table[list(FOLD_COLUMNS)].assign(role=table["role"].map(str.casefold))
    if len(strange := table["role"][~table["role"].isin(ROLES)]):
        row, value = strange.index[0], strange.iloc[0]
        raise DataError.of("schema", f'{path}, row {row}: role is "{value}"; {use_one_of(value, ROLES)}')
    return table


def read_fold(fold: Fold) -> pd.DataFrame:
    """The rows of one fold."""
    if not isinstance(fold, tuple | list) or len(fold) != 2:
        raise UsageError('fold is a file and a name, such as fold=("folds.csv", "F5-TTS")')
    table = read_folds(fold[0])
    require_choice("fold", str(fold[1]), table["fold"].unique())
    return table[table["fold"] == str(fold[1])]


def fold_ids(fold: Fold, role: str | None) -> list[str]:
    """The ids that have `role` in one fold."""
    table, (path, name) = read_fold(fold), fold
    if role not in ROLES:
        raise UsageError(f'role is {role!r}; a fold needs role="train" or role="test"')
    ids = table["id"][table["role"] == role]
    if both := sorted(set(ids) & set(table["id"][table["role"] != role])):
        raise DataError.of("leak-source", f"{path}: fold {name} trains and tests on {some(both)}; give each one role")
    if ids.empty:
        raise DataError.of("schema", f"{path}: fold {name} has no {role} row; write it with `realcomm folds`")
    return ids.tolist()


def denoising_twins(rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The off rows and the on rows, side by side, of calls that were recorded both ways."""
    off, on = (rows[rows["denoising"] == state] for state in ("off", "on"))
    keys = [pd.MultiIndex.from_frame(side[SAME_BUT_FOR_DENOISING]) for side in (off, on)]
    twins = keys[1].get_indexer(keys[0])
    if not (twins >= 0).any():
        raise UsageError("no call here was recorded with denoising both off and on; load calls with no filter on it")
    return off[twins >= 0], on.iloc[twins[twins >= 0]]
