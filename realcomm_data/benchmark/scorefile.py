"""Reading and writing files of detector scores."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..files import PathLike
from ..findings import UsageError, count, some, use_one_of
from ..schema import columns as schema_columns
from ..tables import column_name, csv_text
from .cells import ID_COLUMNS, LABEL_COLUMNS, SCORE_COLUMNS, check_ids, find_column, has_header, read_cells, refusal

NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)
PLAIN_NUMBER = r"-?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,2})?"
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
NOT_SCORES = {*LABEL_COLUMNS, "index", "unnamed:_0", "fold", "split"}


def read_scores(path: PathLike, column: str | int | Sequence[str | int] | None = None) -> pd.DataFrame:
    """Finite scores, indexed by trial id, with one column for each system.

    A file with several columns of numbers needs `column`: names or, without a header, numbers from 1.
    """
    path = Path(path)
    table = read_cells(path, _is_number)
    numeric = [name for name in table if _mostly_numbers(table[name])]
    id_column = find_column(table, ID_COLUMNS) or _likely_id(table, numeric)
    wanted = [column] if isinstance(column, str | int) else list(column or ())
    chosen = _score_columns(path, table.drop(columns=id_column), numeric, wanted)
    ids = table[id_column]
    scores = {str(name): _numbers(path, table[name], ids) for name in chosen}
    check_ids(path, ids)
    return pd.DataFrame(scores, pd.Index(ids, name="id", dtype=object))


def check_score_name(path: Path) -> None:
    if path.suffix.lower() in (".xlsx", ".jsonl", ".json"):
        raise UsageError(f"scores are not written as {path.suffix}; end the name with .txt, .csv or .tsv")


def scores_text(ids: Sequence[str], scores: ArrayLike, suffix: str) -> str:
    """`id score` lines; for .csv, a table; for .tsv, the layout of the ASVspoof 5 scorer. No digit is lost."""
    values = np.asarray(scores, np.float64).tolist()
    if suffix.lower() == ".csv":
        return csv_text(pd.DataFrame({"id": list(ids), "score": values}))
    header, gap = ("filename\tcm-score\n", "\t") if suffix.lower() == ".tsv" else ("", " ")
    return header + "".join(f"{name}{gap}{value!r}\n" for name, value in zip(ids, values, strict=True))


def check_finite(place: object, scores: np.ndarray, ids: pd.Series | pd.Index, rows: pd.Index | None = None) -> None:
    if bad := np.flatnonzero(~np.isfinite(scores)).tolist():
        names = ids.take(bad).tolist()
        problem = f"{count(len(bad), 'score')} NaN or infinite: {some(names)}; score those trials again"
        raise refusal(place, "score-not-finite", problem, None if rows is None else rows[bad[0]], names)


def _plain(cell: str) -> str:
    """Without the brackets of a printed array or tensor, and with ASCII digits and signs."""
    cell = unicodedata.normalize("NFKC", cell).replace("−", "-")
    # Bare parentheses stay, and are refused: to a spreadsheet they mean a minus sign.
    return re.sub(r"^(?:(?:tensor|np\.float\d+)\(\[*|\[+)([^()\[\]]*)[)\]]+$", r"\1", cell)


def _is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(_plain(cell)))


def _mostly_numbers(cells: pd.Series) -> bool:
    sample = [cell for cell in cells.iloc[:: len(cells) // 200 + 1] if cell]
    return bool(sample) and 2 * sum(map(_is_number, sample)) >= len(sample)


def _likely_id(table: pd.DataFrame, numeric: list) -> str | int:
    """The text column that varies most, as in `speaker utt - attack label score`; else the first."""
    variety = {name: table[name].nunique() for name in table if name not in numeric}
    most = max(variety, key=variety.__getitem__, default=None)
    return most if most is not None and variety[most] >= table.iloc[:, 0].nunique() else table.columns[0]


def _score_columns(path: Path, table: pd.DataFrame, numeric: list, wanted: list[str | int]) -> list:
    skipped = NOT_SCORES | set(schema_columns("row"))
    offered = [
        name
        for name in table
        if column_name(str(name)) in SCORE_COLUMNS or (name in numeric and column_name(str(name)) not in skipped)
    ]
    found = [find_column(table, [column_name(str(name))]) for name in wanted]
    if wanted and None not in found:
        return list(dict.fromkeys(found))
    if not offered:
        example = " ".join(table.iloc[0])[:80]
        problem = f"no column of scores beside the ids{f' in “{example}”' if example else ''}"
        raise refusal(path, "score-columns", f"{problem}; write an id and a number on each line")
    if len(offered) == 1 and (not wanted or not has_header(table) or find_column(table[offered], SCORE_COLUMNS)):
        return offered
    if wanted:
        stranger = wanted[found.index(None)]
        raise UsageError(f'{path} has no column "{stranger}"; {use_one_of(stranger, offered)}')
    problem = f"{len(offered)} columns hold numbers ({some(offered, 20)}); name the scores with --column"
    raise refusal(path, "score-columns", problem)


def _numbers(path: Path, cells: pd.Series, ids: pd.Series) -> np.ndarray:
    text = cells.astype("str")
    if text.str.fullmatch(PLAIN_NUMBER).all():
        scores = text.astype("float64[pyarrow]").to_numpy(np.float64)
    else:
        scores = _written_numbers(path, cells, ids)
    check_finite(path, scores, ids, cells.index)
    return scores


def _written_numbers(path: Path, cells: pd.Series, ids: pd.Series) -> np.ndarray:
    texts = [_plain(text) for text in cells.tolist()]
    if bad := [position for position, text in enumerate(texts) if not NUMBER.fullmatch(text)]:
        names = ids.iloc[bad].tolist()
        problem = (
            f'the score is "{cells.iloc[bad[0]][:40]}"; write a number ({count(len(bad), "such row")}: {some(names)})'
        )
        raise refusal(path, "score-not-finite", problem, cells.index[bad[0]], names)
    if commas := [position for position, text in enumerate(texts) if "," in text]:
        if any("." in text for text in texts) or all(THOUSANDS.fullmatch(texts[position]) for position in commas):
            problem = f'the comma in "{texts[commas[0]]}" may mark decimals or thousands; write 1234.5, with a point'
            raise refusal(path, "schema", problem, cells.index[commas[0]])
        texts = [text.replace(",", ".") for text in texts]
    return np.array(list(map(float, texts)))
