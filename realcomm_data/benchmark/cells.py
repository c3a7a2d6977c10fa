"""Score and key files as cells of text. Unlike other tables, they often lack a header and are split by spaces."""

import csv
import re
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..audio.decode import SUFFIXES
from ..findings import DataError, Finding, count, some, stop_on_errors
from ..tables import HEADER_WITHIN, MAX_COLUMNS, column_name, read_table, read_text

# In order of preference, for a file that has several.
ID_COLUMNS = (
    *("id", "trial", "trial_id", "utt", "utt_id", "uttid", "utterance", "utterance_id", "filename", "file_name"),
    *("flac_file_name", "file", "file_id", "path", "file_path", "filepath", "audio_path", "audio", "wav", "name"),
)
LABEL_COLUMNS = ("label", "cm_label", "key", "class", "target", "truth", "ground_truth")
SCORE_COLUMNS = ("score", "cm_score", "scores", "llr")
KNOWN_COLUMNS = (*ID_COLUMNS, *LABEL_COLUMNS, *SCORE_COLUMNS)
AUDIO_ENDING = "(?i:{})".format("|".join(map(re.escape, sorted(SUFFIXES))))
PATH_WITH_SPACES = re.compile(rf"((?:[/\\~.]|\w:|\S+[/\\]).*?{AUDIO_ENDING})\s(.*)")
COMMENT = re.compile(r"#(?:[\s#]|$)|```")
MAX_LINE = 65_536


def read_cells(path: Path, is_value: Callable[[str], bool]) -> pd.DataFrame:
    """Stripped text, indexed by row. Columns have the header's names or, if there is none, numbers from 1.

    `is_value` tells a cell that every row of data has and a header lacks: a score, or a label.
    """
    if path.suffix.lower() in (".xlsx", ".jsonl"):
        return _headed_table(path, KNOWN_COLUMNS)
    lines = _lines(path)
    separator = _separator(lines.iloc[:: len(lines) // 50 + 1].tolist()[-50:])
    head = [_split(line, separator) for line in lines.iloc[:HEADER_WITHIN]]
    header, start = _header_and_start(head, is_value)
    body = lines.iloc[start:]
    if header and separator and not _is_plain(body, header, separator):
        return _headed_table(path, header)
    if header:
        body = body[body != lines.iloc[start - 1]]
    rows = _split_all(body, separator)
    widths = pc.list_value_length(rows).to_numpy()
    width = len(header) if header else int(np.bincount(widths).argmax())
    if width > MAX_COLUMNS:
        raise refusal(path, "too-large", f"more than {MAX_COLUMNS} columns; write one trial on each line")
    if len(odd := np.flatnonzero(widths != width)):
        cells = rows[odd[0]].as_py()
        problem = (
            f'"{" ".join(cells)[:80]}" has {count(len(cells), "cell")} where others have {width} '
            f"({count(len(odd), 'such row')}); complete or remove it"
        )
        raise refusal(path, "schema", problem, body.index[odd[0]])
    if header and len(set(map(column_name, header))) < width:
        raise refusal(path, "schema", "two columns have the same name; keep one")
    names: Iterable[str | int] = header or range(1, width + 1)
    columns = {name: pd.array(pc.list_element(rows, place), "str") for place, name in enumerate(names)}
    return _with_rows(path, pd.DataFrame(columns, body.index, copy=False))


def has_header(table: pd.DataFrame) -> bool:
    return isinstance(table.columns[0], str)


def find_column(table: pd.DataFrame, names: Iterable[str]) -> str | None:
    """The table's own spelling of the first of `names` that it has."""
    spelled = {column_name(str(column)): column for column in table}
    return next((spelled[name] for name in names if name in spelled), None)


def refusal(path: object, code: str, problem: str, row: int | None = None, ids: Iterable[str] = ()) -> DataError:
    place = f"{path}, row {row}" if row else path
    return DataError([Finding(code, f"{place}: {problem}", table=str(path), row=row and int(row), ids=tuple(ids))])


def check_ids(place: object, ids: pd.Series) -> None:
    """`ids` is indexed by row."""
    if len(empty := ids.index[ids.isna() | (ids == "")]):
        raise refusal(place, "schema", f"the id is empty ({count(len(empty), 'such row')}); fill it in", empty[0])
    if len(again := ids[ids.duplicated()]):
        names = again.unique().tolist()
        problem = f"{count(len(names), 'trial')} listed more than once: {some(names)}; keep one row for each"
        raise refusal(place, "trial-repeated", problem, again.index[0], names)


def _header_and_start(head: list[list[str]], is_value: Callable[[str], bool]) -> tuple[list[str] | None, int]:
    """Above the first row with a value stand titles, a header, or trials that have lost their value."""

    def shape(cells: list[str]) -> str:
        return re.sub(r"\d+", "0", cells[0])

    first = next((place for place, cells in enumerate(head) if any(map(is_value, cells))), len(head))
    if named := [cells for cells in head[:first] if set(map(column_name, cells)) & set(KNOWN_COLUMNS)]:
        header = max(named, key=len)
        return header, head.index(header) + 1
    if first == len(head):
        return None, 0
    while first and "0" in shape(head[first]) and shape(head[first - 1]) == shape(head[first]):
        first -= 1
    is_header = first and len(head[first - 1]) == len(head[first]) and all(head[first - 1][1:])
    return (head[first - 1] if is_header else None), first


def _lines(path: Path) -> pd.Series:
    """Indexed by row. They stay in Arrow, since a Python string for each cell of a large key takes gigabytes."""
    text = read_text(path).replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", "")
    if text.startswith('{"'):
        remedy = "give a file with a trial on each line, such as `realcomm score` writes from a model, or a .jsonl"
        raise refusal(path, "table-unreadable", f"this is JSON; {remedy}")
    lines = pd.Series(pd.array(pc.split_pattern(pa.array([text], pa.large_string()), "\n").flatten(), "str"))
    del text
    lines = lines.set_axis(lines.index + 1).str.strip()
    lines = lines[~_having(lines, rf'^(?:[,;|"\t ]*$|{COMMENT.pattern})')]
    if lines.empty:
        raise refusal(path, "table-unreadable", "the file is empty; write one trial on each line")
    if len(long := lines.index[lines.str.len() > MAX_LINE]):
        raise refusal(path, "too-large", f"over {MAX_LINE:,} characters; write one trial on each line", long[0])
    return lines


def _having(lines: pd.Series, pattern: str) -> np.ndarray:
    """pandas would match most patterns in Python, line by line."""
    return np.asarray(pc.match_substring_regex(pa.array(lines), pattern), bool)


def _is_plain(body: pd.Series, header: list[str], separator: str) -> bool:
    """Whether every line has a cell under each title, with nothing that needs a spreadsheet's rules."""
    row = re.escape(separator).join([f"[^{separator}\"']+"] * len(header))
    return all(header) and bool(_having(body, f"^{row}$").all())


def _split_all(lines: pd.Series, separator: str | None) -> pa.Array:
    """`_split` for each line, in one step where no line has a quotation mark or a path with spaces."""
    if separator:
        simple = _having(lines, re.escape(separator)) & ~_having(lines, '"')
    else:
        simple = ~_having(lines, rf"[\s\pZ].*{AUDIO_ENDING}[\s\pZ]") | ~_having(lines, r"[/\\]")
    if not simple.all():
        return pa.array((_split(line, separator) for line in lines), pa.list_(pa.string()), size=len(lines))
    text = pa.table({"": lines})[0].combine_chunks().cast(pa.string())
    if not separator:
        return pc.utf8_split_whitespace(text)
    rows = pc.split_pattern(text, separator)
    return pa.ListArray.from_arrays(rows.offsets, pc.utf8_trim_whitespace(rows.values))


def _separator(sample: list[str]) -> str | None:
    """None stands for any white space."""
    decimal_comma = re.compile(r"[^,]*\s[-+−]?\d+,\d+([eE][-+]?\d+)?")
    for separator in "\t;|,":
        having = [line for line in sample if separator in line and not decimal_comma.fullmatch(line.replace("\t", ","))]
        if 2 * len(having) > len(sample):
            return separator
    return None


def _split(line: str, separator: str | None) -> list[str]:
    if separator:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        return [cell.strip() for cell in cells] if separator in line else line.split()
    if ("/" in line or "\\" in line) and (spaced := PATH_WITH_SPACES.match(line)):
        return [spaced[1], *spaced[2].split()]
    return line.split()


def _headed_table(path: Path, titles: Iterable[str]) -> pd.DataFrame:
    spelled = {column_name(title): title for title in titles if title}
    table, findings = read_table(path, spelled)
    stop_on_errors(findings)
    comments = [bool(COMMENT.match(cell)) for cell in table.iloc[:, 0]]
    return _with_rows(path, table.drop(table.index[comments]).rename(columns=spelled))


def _with_rows(path: Path, table: pd.DataFrame) -> pd.DataFrame:
    if table.empty:
        raise refusal(path, "table-unreadable", "there is a header and no trial; write one trial on each line")
    return table
