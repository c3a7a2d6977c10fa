"""Which trials each row of a result table is about."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from ..arguments import listed, require_choice
from ..findings import UsageError
from ..release.selection import SAME_BUT_FOR_DENOISING
from ..schema import CONFIGURATIONS, DOMAINS
from ..tables import column_name

HEADLINE = ("configuration", "denoising")
STANDARD = (
    *HEADLINE,
    *("configuration+denoising", "route", "route_novelty", "language", "generator", "codec", "transmission"),
    *("route+configuration", "condition"),
)
VALUE_ORDER = (*DOMAINS, *CONFIGURATIONS, "off", "on", "not_available", "seen_route", "unseen_pair", "unseen_device")
MAX_SLICES = 2000
MAX_NUMBERS_UNBINNED = 12
JOIN = " / "
EMPTY = "(empty)"


@dataclass(frozen=True)
class Slice:
    domain: str
    by: str | None
    value: str | None
    rows: np.ndarray  # positions among the trials


def resolve_by(by: str | Iterable[str], trials: pd.DataFrame) -> list[str]:
    """The headline's slicings and those asked for, each a column or several joined by +."""

    def present(slicings: Iterable[str]) -> list[str]:
        return [s for s in slicings if all(name in trials and trials[name].notna().any() for name in s.split("+"))]

    slicings = present(HEADLINE)
    for word in (word for words in listed(by) for word in words.split(",") if word.strip()):
        names = [column_name(name) for name in word.split("+")]
        if names == ["all"]:
            slicings += present(STANDARD)
            continue
        names = ["generator" if name == "attack" and name not in trials else name for name in names]
        for name in names:
            require_choice("by", name, [c for c in ("all", *trials.columns) if c != "all" or len(names) == 1])
            if name == "label":
                raise UsageError("an EER needs both labels, so it has no slices by label; see the recall of each class")
            if not present([name]):
                raise UsageError(f"{name} is empty in all these trials; slice by another column")
        slicings.append("+".join(dict.fromkeys(names)))
    return list(dict.fromkeys(slicings))


def make_slices(trials: pd.DataFrame, by: Iterable[str]) -> Iterator[Slice]:
    """Each domain pooled, then sliced. `trials` is indexed by position."""
    domains = {domain: trials[trials["domain"] == domain] for domain in ordered(trials["domain"].unique())}
    for domain, rows in domains.items():
        yield Slice(domain, None, None, rows.index.to_numpy())
    for slicing in by:
        for domain, rows in domains.items():
            for value, positions in _divide(rows, slicing.split("+")):
                yield Slice(domain, slicing, value, positions)


def ordered(values: Iterable[str]) -> list[str]:
    return sorted(values, key=lambda value: (VALUE_ORDER.index(value) if value in VALUE_ORDER else 99, value))


def _divide(rows: pd.DataFrame, names: list[str]) -> Iterator[tuple[str, np.ndarray]]:
    if any(rows[name].isna().all() for name in names):
        return
    if "denoising" in names:
        rows = _denoising_matched(rows)
    is_spoof = rows["label"] == "spoof"
    shared = [name for name in names if not _describes_spoofs(rows[name], is_spoof)]
    values = pd.DataFrame({name: _categories(rows[name]) for name in names}, rows.index)
    named = values if shared == names else values[is_spoof]
    groups = named.groupby(names, observed=True).indices
    if len(groups) > MAX_SLICES:
        raise UsageError(f"{'+'.join(names)} gives {len(groups):,} slices, over the limit of {MAX_SLICES:,}")
    keys = {key if isinstance(key, tuple) else (key,): positions for key, positions in groups.items()}
    for key in sorted(keys, key=lambda k: [values[n].cat.categories.get_loc(v) for n, v in zip(names, k, strict=True)]):
        positions = named.index.to_numpy()[keys[key]]
        if shared != names:
            rivals = ~is_spoof
            for name in shared:
                rivals &= values[name] == key[names.index(name)]
            positions = np.concatenate([rows.index[rivals], positions])
        yield JOIN.join(key), positions


def _describes_spoofs(column: pd.Series, is_spoof: pd.Series) -> bool:
    """A generator, attack or vocoder says nothing of bona fide trials, so each of its slices keeps them all."""
    return bool((column[~is_spoof].isna() | column[~is_spoof].isin(["-", "bonafide"])).all()) and not (
        column[is_spoof].isin(["-"]).any() and column[~is_spoof].isin(["-"]).any()
    )


def _denoising_matched(rows: pd.DataFrame) -> pd.DataFrame:
    """Without the off and on calls that lack a twin, since phones with a switch differ in other ways too."""
    if not set(SAME_BUT_FOR_DENOISING) <= set(rows):
        return rows
    switched = rows[rows["denoising"].isin(["off", "on"])]
    states = switched.groupby(SAME_BUT_FOR_DENOISING, dropna=False)["denoising"].transform("nunique")
    return rows.drop(switched.index[states < 2])


def _categories(column: pd.Series) -> pd.Categorical:
    """Values as text, in the order to show them. A measurement is cut at its quartiles."""
    if column.nunique() > MAX_NUMBERS_UNBINNED and not str(column.name).endswith("id"):
        with suppress(ValueError, TypeError):
            numbers = pd.to_numeric(column)
            edges = np.unique(numbers.quantile([0, 0.25, 0.5, 0.75, 1]))
            digits = next(d for d in range(3, 18) if len({f"{edge:.{d}g}" for edge in edges}) == len(edges))
            ends = [np.format_float_positional(edge, digits, fractional=False, trim="-") for edge in edges]
            names = [f"{low} to {high}" for low, high in pairwise(ends)]
            quartiles = pd.cut(numbers, edges, labels=names, include_lowest=True)
            return pd.Categorical(quartiles.cat.add_categories(EMPTY).fillna(EMPTY))
    text = column.astype(str).fillna(EMPTY)
    numeric = pd.api.types.is_numeric_dtype(column)
    return pd.Categorical(text, text[column.sort_values().index].unique() if numeric else ordered(text.unique()))
