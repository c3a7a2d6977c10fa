"""`load`: a local or published release as arrays."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal

from ..arguments import listed, require_choice, require_positive
from ..files import PathLike
from ..findings import UsageError
from .clips import Clips, Settings
from .manifest import CONFIGS, Manifest
from .reader import Reader
from .selection import Fold, filtered, fold_ids, with_ids
from .window import Window

REPO_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


def load(
    release: PathLike,
    config: str = "call",
    split: str | Sequence[str] | None = None,
    *,
    revision: str | None = None,
    length: int | None = None,
    crop: Literal["start", "random"] = "start",
    pad: Literal["repeat", "zeros"] = "repeat",
    trim_lead_in: bool = False,
    sample_rate: int | None = None,
    seed: int = 0,
    columns: Sequence[str] | None = None,
    ids: Iterable[str] | None = None,
    fold: Fold | None = None,
    role: Literal["train", "test"] | None = None,
    **filters: Any,
) -> Clips:
    """Open a release folder, or a Hub repo at a `revision`. Rows come in the order of `datasets.load_dataset`.

    config: "call", "digital" or "all".
    split: "train", "dev", "test", a list of them, or "all". It may be left out with `ids` or `fold`, which can
        span splits, and when the release has one split.
    length: samples in each clip. A long clip gives its start, or with `crop="random"` a part drawn from `seed`,
        the row's id and the epoch. A short one is repeated, or with `pad="zeros"` filled with silence.
    trim_lead_in: first cut what each call holds before its source starts.
    sample_rate: resample to this rate, at which `length` is then counted.
    columns: what a row holds beside `audio`; all columns unless given.
    ids: only these rows.
    fold, role: only the train or test rows of a fold, given as (file from `realcomm folds`, the fold's name).
    filters: column=value, a list of values, None for empty cells, or a function from the column to a mask.
    """
    require_choice("config", config, CONFIGS)
    window = Window(length, crop, pad, int(seed))
    if sample_rate is not None:
        require_positive("sample_rate", sample_rate)
    if role is not None and fold is None:
        raise UsageError('role needs a fold, such as fold=("folds.csv", "F5-TTS")')
    reader = open_release(release, revision)
    splits = chosen_splits(reader.manifest, config, split, may_pool=ids is not None or fold is not None)
    shards = [shard for name in splits for shard in reader.manifest.select(config, name)]
    rows = reader.rows(shards)
    place = f'the config "{config}" of {" and ".join(splits)}'
    if ids is not None:
        rows = with_ids(rows, ids, place)
    if fold is not None:
        in_fold = with_ids(reader.rows(reader.manifest.shards), fold_ids(fold, role), "this release")
        rows = rows[rows.index.isin(in_fold.index)]
        if rows.empty:
            raise UsageError(f"fold {fold[1]} has no {role} row in {place}; load another config or split")
    columns = None if columns is None else listed(columns)
    for name in columns or ():
        require_choice("a name in columns", name, ["audio", *rows.columns])
    settings = Settings(window, sample_rate or reader.manifest.sample_rate, trim_lead_in, columns)
    return Clips(reader, filtered(rows, filters), settings)


def on_hub(release: PathLike) -> bool:
    """Text of the form org/name or org/name@revision is a Hub repo, unless it is a path here."""
    return (
        isinstance(release, str) and bool(REPO_ID.fullmatch(release.partition("@")[0])) and not Path(release).exists()
    )


def open_release(release: PathLike, revision: str | None = None) -> Reader:
    if on_hub(release):
        from .hub import HubReader

        repo_id, _, pinned = str(release).partition("@")
        if pinned and revision not in (None, pinned):
            raise UsageError(f'{release} names a revision, and "{revision}" is given too; keep one')
        return HubReader(repo_id, pinned or revision)
    if revision is not None:
        raise UsageError(f"{release} is a local path, which has no revisions; leave revision out, or name a Hub repo")
    return Reader(Path(release).expanduser())


def chosen_splits(
    manifest: Manifest, config: str, split: str | Sequence[str] | None, may_pool: bool = False
) -> list[str]:
    present = manifest.splits(config)
    if not present:
        raise UsageError(f'this release has no {config} row; load the config "all"')
    if split is None and len(present) > 1 and not may_pool:
        choices = ", ".join(f'"{name}"' for name in present)
        raise UsageError(f'name a split: {choices}, or "all" to pool them')
    names = present if split is None or split == "all" else list(dict.fromkeys(listed(split)))
    for name in names or [""]:
        require_choice("split", name, present)
    return names
