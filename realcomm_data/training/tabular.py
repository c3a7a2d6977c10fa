"""Training on and scoring a table of features, such as the one that `realcomm turns` writes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ..arguments import require_choice
from ..benchmark.cells import KNOWN_COLUMNS, SCORE_COLUMNS
from ..benchmark.keys import ALIASES, read_key
from ..benchmark.leaks import MARK_LENGTH
from ..benchmark.record import check_replaceable, write_recorded
from ..benchmark.scorefile import check_score_name
from ..corpus.spelling import speller
from ..files import PathLike, sha256
from ..findings import DataError, UsageError, count, some, use_one_of
from ..randomness import digest
from ..schema import LABELS, SPLITS
from ..schema import columns as schema_columns
from ..tables import column_name
from .features import Examples, Features
from .fit import fit
from .model import TABLE, ReferenceDetector, check_model_path, load_model
from .sheets import read_sheet, refuse_cells
from .train import Trained

EMPTY = ("", "na", "n/a", "nan", "null")


def train_on_table(
    table: PathLike,
    out: PathLike | None = None,
    *,
    key: PathLike | None = None,
    columns: Sequence[str] | None = None,
    by_language: bool = False,
) -> Trained:
    """Fit logistic regression to the rows of the train split.

    key: a table with id, label, split and perhaps group_id and language, unless `table` holds them itself.
    columns: the features; unless given, every column of numbers that is not an id or a release's metadata.
    """
    path = None if out is None else Path(out)
    if path:
        check_model_path(path)
    cells, key_path = _by_id(Path(table)), Path(table if key is None else key)
    truth = read_key(key_path)
    if strange := sorted(set(truth["split"]) - set(SPLITS)):
        raise DataError.of("schema", f'{key_path}: split is "{strange[0]}"; {use_one_of(strange[0], SPLITS)}')
    chosen = truth[truth["split"] == "train"]
    if chosen.empty:
        raise DataError.of("coverage", f"{key_path} has no row to train on; add a column split: train, dev or test")
    if both := sorted(set(chosen["group_id"]) & set(truth["group_id"].drop(chosen.index))):
        problem = f"{count(len(both), 'group')} in train and in another split ({some(both)})"
        raise DataError.of("leak-group", f"{key_path}: {problem}; keep each group in one split")
    rows = _matching(cells, chosen["id"], Path(table))
    names = _feature_columns(rows) if columns is None else [column_name(name) for name in columns]
    if not names:
        raise DataError.of("schema", f"{table} has no column of numbers; write it with `realcomm turns`")
    for name in names:
        require_choice("a feature column", name, cells.columns)
    labels = (chosen["label"] == LABELS[1]).to_numpy(int)
    values = _values(rows, names, Path(table))
    examples = Examples(list(values[:, None]), labels, _languages(chosen))
    detector = fit(Features(TABLE), examples, by_language=by_language)
    detector.names, detector.training = names, {"n_rows": len(rows)}
    detector.trained_on = sorted(_marks(rows["id"], values))
    if path:
        detector.save(path)
    return Trained(detector=detector, path=path)


def score_table(
    table: PathLike,
    model: PathLike | ReferenceDetector,
    out: PathLike | None = None,
    *,
    key: PathLike | None = None,
    overwrite: bool = False,
) -> pd.Series:
    """A score for each row, by id. `key` gives the languages to a model that normalises by language."""
    detector = model if isinstance(model, ReferenceDetector) else load_model(model)
    if detector.features.kind != TABLE:
        raise UsageError("this model listens to audio, and reads no table; use `realcomm score`")
    rows = spoken = _by_id(Path(table), *detector.names)
    if detector.needs_language:
        key_path = Path(table if key is None else key)
        spoken = _matching(_by_id(key_path, "language"), rows["id"], key_path)
    values = _values(rows, detector.names, Path(table))
    scores = detector.score_rows(values, _languages(spoken))
    if out is not None:
        path, run = Path(out), {"model": detector.description, "higher_is": "bonafide", "table": sha256(Path(table))}
        run["trained_on"] = rows["id"][pd.Index(_marks(rows["id"], values)).isin(detector.trained_on)].tolist()
        check_score_name(path)
        check_replaceable(path, run, overwrite)
        write_recorded(path, rows["id"].tolist(), scores, run)
    return pd.Series(scores, pd.Index(rows["id"], name="id"), name="score")


def _marks(ids: pd.Series, values: np.ndarray) -> list[str]:
    return [digest(name, row.tolist())[:MARK_LENGTH] for name, row in zip(ids, values, strict=True)]


def _by_id(path: Path, *needed: str) -> pd.DataFrame:
    table = read_sheet(path, ("id", *needed))
    refuse_cells(path, table["id"][table["id"].duplicated() | (table["id"] == "")], "give each row an id of its own")
    return table


def _matching(table: pd.DataFrame, ids: pd.Series, path: Path) -> pd.DataFrame:
    places = pd.Index(table["id"]).get_indexer(ids)
    if missing := ids[places < 0].tolist():
        problem = f"lacks {count(len(missing), 'id')} ({some(missing)})"
        raise DataError.of("unknown-source", f"{path} {problem}; add them, or take them out of the other table")
    return table.iloc[places]


def _languages(rows: pd.DataFrame) -> np.ndarray:
    return rows.reindex(columns=["language"])["language"].astype(object).fillna("").map(speller("language")).to_numpy()


def _feature_columns(rows: pd.DataFrame) -> list[str]:
    described = {*schema_columns("row"), *KNOWN_COLUMNS, *ALIASES, "split", "fold"} - set(SCORE_COLUMNS)
    names = [name for name in rows if name not in described and not name.endswith("_id")]
    # Cells such as "3.9 s" count too, so that their column is refused by name and not passed over.
    return [name for name in names if rows[name].str.match(r"\W{0,2}\d").any()]


def _numbers(cells: pd.Series) -> pd.Series:
    """A comma is a decimal comma. In a column that has points too, it is left to be refused."""
    if not cells.str.contains(".", regex=False).any():
        cells = cells.str.replace(",", ".")
    return pd.to_numeric(cells, errors="coerce")


def _values(rows: pd.DataFrame, names: list[str], path: Path) -> np.ndarray:
    numbers = pd.DataFrame({name: _numbers(rows[name]) for name in names}, dtype=float)
    for name in names:
        cells = rows[name]
        unreadable = ~np.isfinite(numbers[name]) & ~cells.str.casefold().isin(EMPTY)
        refuse_cells(
            path, cells[unreadable], "write a plain number such as 1234.5, or leave this column out of --columns"
        )
        commas = cells[cells.str.contains(",")]
        if commas.str.fullmatch(r"-?[1-9]\d{0,2},\d{3}").all():
            refuse_cells(path, commas, "the comma could mark decimals or thousands, so write it with a decimal point")
    return numbers.to_numpy()
