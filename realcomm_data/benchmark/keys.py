"""The trials to evaluate: a release's rows, an ASVspoof key, or a plain table of ids and labels."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from ..corpus.spelling import speller
from ..files import PathLike
from ..findings import UsageError, count, some, use_one_of
from ..release.loader import on_hub, open_release
from ..release.reader import Reader
from ..schema import LABELS, SPLITS
from ..tables import SUFFIXES, column_name
from .cells import ID_COLUMNS, LABEL_COLUMNS, check_ids, find_column, has_header, read_cells, refusal

ASVSPOOF_2021_SUBSETS = ("progress", "hidden_track", "hidden")
ASVSPOOF_ID = r"^(?:(?:LA|PA|DF)_)?([TDE])_\d{7,}$"
# ASVspoof's layouts, by their number of columns and the label's place among them.
LAYOUTS = {
    (5, 5): "speaker_id id environment generator label",
    (8, 6): "speaker_id id codec transmission generator label trim split",
    (13, 6): "speaker_id id codec corpus generator label trim split vocoder task team gender_pair language",
    (12, 10): "speaker_id id room microphone distance attack_room attack_microphone loudspeaker attack_distance "
    "label trim split",
    (10, 9): "speaker_id id gender codec codec_quality codec_seed attack_tag generator label spare",
}
ALIASES = {"attack": "generator", "attack_label": "generator", "speaker": "speaker_id", "group": "group_id"}
WHOLE_KEY = "all"

Key: TypeAlias = PathLike | pd.DataFrame | Reader


def open_key(key: Key) -> Key:
    """A release is opened, and any other key is left as it is."""
    if not isinstance(key, str | os.PathLike):
        return key
    # keys/eval.txt has the form of a repo's name too.
    is_repo = on_hub(key) and Path(key).suffix.lower() not in (".txt", *SUFFIXES)
    return open_release(key) if is_repo or Path(key).is_dir() else key


def read_key(key: Key) -> pd.DataFrame:
    """One row a trial, with at least id, label, split, domain, source_id and group_id."""
    key = open_key(key)
    if isinstance(key, Reader):
        return key.rows(key.manifest.shards).reset_index(drop=True)
    if isinstance(key, pd.DataFrame):
        return _completed("the key", key.set_axis(range(1, len(key) + 1)))
    path = Path(key)
    if not path.exists():
        raise UsageError(f"{path} does not exist; name a release folder or a key file")
    table = read_cells(path, lambda cell: label_named(cell) is not None)
    return _completed(path, table if has_header(table) else _named(path, table))


def label_named(cell: object) -> str | None:
    return label if (label := speller("label")(str(cell))) in LABELS else None


def _label_column(table: pd.DataFrame) -> str | int | None:
    """The column with most labels. An attack column says `bonafide` too, so a tie goes to the later one."""
    sample = table.iloc[:: len(table) // 200 + 1]
    labels = {name: sample[name].map(label_named).notna().sum() for name in reversed(table.columns)}
    return max(labels, key=labels.__getitem__) if any(labels.values()) else None


def _named(path: Path, table: pd.DataFrame) -> pd.DataFrame:
    label = _label_column(table)
    if label is None or table.shape[1] < 2:
        problem = "this is no key: no column says bonafide or spoof beside an id. Give the key first, then the scores"
        raise refusal(path, "schema", f"{problem}. Labels 0 and 1 are not read, because tools disagree on them")
    if layout := LAYOUTS.get((table.shape[1], int(label))):
        return table.set_axis(layout.split(), axis="columns")
    id_column = table.drop(columns=label).nunique().idxmax()
    return table.rename(columns={name: f"column_{name}" for name in table} | {id_column: "id", label: "label"})


def _completed(place: object, table: pd.DataFrame) -> pd.DataFrame:
    id_column, label_column = find_column(table, ID_COLUMNS), find_column(table, LABEL_COLUMNS) or _label_column(table)
    if id_column is None or label_column is None:
        raise refusal(place, "schema", f"a key needs the columns id and label, and this has {some(table.columns, 12)}")
    names = {name: column_name(str(name)) for name in table} | {id_column: "id", label_column: "label"}
    names |= {old: ALIASES[new] for old, new in names.items() if new in ALIASES and ALIASES[new] not in names.values()}
    table = table.rename(columns=names)
    gaps = {name: cells.mask(empty) for name, cells in table.items() if (empty := cells.isin([""])).any()}
    table = table.assign(**gaps).assign(id=table["id"].astype(str))
    check_ids(place, table["id"])

    labels = _mapped(table["label"], label_named)
    if len(strange := table["label"][labels.isna()].fillna("")):
        reason = ", because tools disagree on which number is which" if str(strange.iloc[0]) in ("0", "1") else ""
        problem = f'label is "{strange.iloc[0]}"; use bonafide or spoof{reason} ({count(len(strange), "such row")})'
        raise refusal(place, "schema", problem, strange.index[0])
    table["label"] = labels
    if "generator" in table:
        table["generator"] = table["generator"].where(labels == "spoof")
    if "split" not in table:
        table["split"] = "test"
        if table["id"].str.fullmatch(ASVSPOOF_ID).all():
            letters = table["id"].str.replace(ASVSPOOF_ID, r"\1", regex=True)
            table["split"] = _mapped(letters, {"T": "train", "D": "dev", "E": "test"}.get)
    if "domain" not in table:
        table["domain"] = WHOLE_KEY
    for name in ("split", "domain"):
        if len(empty := table.index[table[name].isna()]):
            raise refusal(place, "schema", f"{name} is empty ({count(len(empty), 'such row')}); fill it in", empty[0])
        table[name] = _mapped(table[name], lambda cell: str(cell).casefold())
    table["split"] = _mapped(table["split"], speller("split"))
    if len(strange := table["split"][~table["split"].isin([*SPLITS, *ASVSPOOF_2021_SUBSETS])]):
        problem = f'split is "{strange.iloc[0]}"; {use_one_of(strange.iloc[0], SPLITS)}'
        raise refusal(place, "schema", problem, strange.index[0])
    table["source_id"] = _first_given(table, "source_id", "id")
    table["group_id"] = _first_given(table, "group_id", "speaker_id", "source_id")
    return table.reset_index(drop=True)


def _mapped(cells: pd.Series, function: Callable[[Any], str | None]) -> pd.Series:
    """Each distinct cell is mapped once. An empty one has the code -1, and stays empty."""
    codes, distinct = pd.factorize(cells)
    return pd.Series(pd.array(list(map(function, distinct)), "str").take(codes, allow_fill=True), cells.index)


def _first_given(table: pd.DataFrame, *names: str) -> pd.Series:
    cells = table[names[-1]].astype(str)
    for name in reversed(names[:-1]):
        if name in table:
            cells = table[name].astype(str).mask(table[name].isna() | table[name].isin(["-"]), cells)
    return cells
