"""Which rows are analysed."""

from collections.abc import Sequence
from itertools import chain, zip_longest

import pandas as pd

from ..randomness import digest
from ..release.clips import Clips


def paired(clips: Clips, sample: int | None, seed: int) -> Clips:
    """The sources that have calls, or a balanced sample of them, each with all its calls."""
    rows = clips.metadata
    called = rows["source_id"].isin(rows.loc[rows["domain"] == "call", "source_id"])
    sources = rows[called & (rows["domain"] == "digital")]
    chosen = sources["source_id"] if sample is None else balanced_order(sources, seed)[:sample]
    return clips.take(rows["source_id"].isin(chosen).to_numpy())


def balanced_order(sources: pd.DataFrame, seed: int) -> list[str]:
    """Labels take turns, within them languages, and within those generators. So every prefix is balanced."""

    def in_turns(part: pd.DataFrame, columns: Sequence[str], path: tuple[str, ...]) -> list[str]:
        if not columns:
            return sorted(part["source_id"], key=lambda source: digest(seed, source, "analysis sample"))
        groups = {(*path, str(value)): group for value, group in part.groupby(columns[0], dropna=False)}
        queues = [in_turns(groups[key], columns[1:], key) for key in sorted(groups, key=lambda key: digest(seed, key))]
        return [source for source in chain.from_iterable(zip_longest(*queues)) if source is not None]

    return in_turns(sources, ["label", "language", "generator"], ())
