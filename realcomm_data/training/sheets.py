"""The small tables that training reads and writes."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ..corpus.spelling import speller
from ..files import check_output
from ..findings import DataError, Finding, some, stop_on_errors, use_one_of
from ..schema import LABELS
from ..tables import read_table, write_csv


def read_sheet(path: Path, needed: Sequence[str]) -> pd.DataFrame:
    table, findings = read_table(path, needed)
    stop_on_errors(findings)
    if missing := [column for column in needed if column not in table]:
        raise DataError.of("schema", f"{path} has no column {some(missing)}; it needs {some(needed)}")
    if table.empty:
        raise DataError.of("schema", f"{path} has no rows; add them under the header")
    return table


def refuse_cells(path: Path, cells: pd.Series, remedy: str) -> None:
    """Raise an error for each of these cells of one column, if there are any."""
    place = str(path)
    stop_on_errors(
        [
            Finding("schema", f'{place}, row {row}: {cells.name} is "{cell}"; {remedy}', table=place, row=row)
            for row, cell in cells.items()
        ]
    )


def read_labelled_files(path: Path) -> list[dict[str, Any]]:
    """A table with path, label and perhaps language. Paths are absolute, or relative to the table."""
    table = read_sheet(path, ("path", "label"))
    for column in {"label", "split", "language"} & set(table):
        table[column] = table[column].map(speller(column))
    refuse_cells(path, table["label"][~table["label"].isin(LABELS)], use_one_of("", LABELS))
    files = [path.resolve().parent / name.replace("\\", "/") for name in table["path"]]
    return table.assign(id=table["path"], audio=files).to_dict("records")


def check_table_path(path: Path, columns: Iterable[str]) -> None:
    header = f"{','.join(columns)}\n".encode()
    check_output(path, lambda content: content.startswith(header), "an earlier output of this command")


def write_table(path: Path, table: pd.DataFrame) -> None:
    check_table_path(path, table.columns)
    write_csv(path, table)
