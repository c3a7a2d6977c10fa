"""Listening to a table's sources and calls, which adds measurements to their rows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import repeat
from typing import Any, NamedTuple

import pandas as pd

from ..corpus.spelling import fold
from ..findings import Finding, row_finding
from ..listening.batch import Record
from ..listening.clips import Clip
from ..listening.listener import Listener
from ..listening.twins import CERTAIN, SUSPECTED
from ..recipe import Recipe

MOST_RIVALS = 16
NUMBERS = [
    *("duration_s", "level_dbfs", "leading_silence_s", "trailing_silence_s", "bandwidth_hz", "clipped_share"),
    *("original_sample_rate", "match_score", "offset_s", "heard_share", "speech_frames", "speed"),
]
WORDS = ["fault", "problem", "batch", "stored", "audio_digest", "original_codec", "channel", "rivals"]


class Likeness(NamedTuple):
    first: str
    second: str
    score: float
    identical: bool = False

    @property
    def certain(self) -> bool:
        return self.score >= CERTAIN


class Hearing:
    """Hears the sources when made, and their calls when asked."""

    def __init__(self, sources: pd.DataFrame, recipe: Recipe, listener: Listener) -> None:
        self._listener = listener
        sources = sources.sort_values("source_id", kind="stable", ignore_index=True)
        (records,) = listener.hear([row_clips(sources, is_call=False)], "Reading sources")
        listener.learn(records)
        self.sources = _with_records(sources, records)

        place = {entry.digest: index for index, entry in enumerate(listener.entries)}
        heard = self.sources[(self.sources["fault"] == "") & (self.sources["source_id"] != "")]
        self._place = {row.source_id: place[row.audio_digest] for row in heard.itertuples()}
        self.names: dict[int, list[str]] = defaultdict(list)
        for name, index in self._place.items():
            self.names[index].append(name)
        self._distinct = {frozenset(pair) for pair in recipe["audit"]["distinct"]}

    @cached_property
    def _alike(self) -> dict[tuple[int, int], float]:
        return self._listener.alike()

    def twins(self) -> list[Likeness]:
        """Pairs of sources that are, or may be, one recording."""
        found = [Likeness(names[0], other, 1.0, True) for names in self.names.values() for other in names[1:]]
        for (a, b), score in self._alike.items():
            pairs = [sorted((first, second)) for first in self.names[a] for second in self.names[b]]
            found += [Likeness(x, y, score) for x, y in pairs if score >= SUSPECTED and {x, y} not in self._distinct]
        return sorted(found)

    def calls(self, parts: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        """Each part's calls with their measurements. `rivals` has (source_id, score) of others that fit too."""
        parts = [part.sort_values(["condition", "source_id"], kind="stable", ignore_index=True) for part in parts]
        twins, rivals = self._neighbours
        place = {entry.digest: index for index, entry in enumerate(self._listener.entries)}
        asked = []
        for part in parts:
            sources = [self._place.get(name) for name in part["source_id"].tolist()]
            about = sources, [rivals.get(source, ()) for source in sources], part["condition"].tolist()
            asked.append(row_clips(part, True, *about))
        for records, part, clips in zip(self._listener.hear(asked, "Listening to calls"), parts, asked, strict=True):
            for record, clip in zip(records, clips, strict=True):
                if scores := record.get("rivals"):
                    others = [(place[name], score) for name, score in scores if (clip.source, place[name]) not in twins]
                    record["rivals"] = [(name, score) for index, score in others for name in self.names[index][:1]]
            yield _with_records(part, records)

    @cached_property
    def _neighbours(self) -> tuple[set[tuple[int | None, int]], dict[int | None, tuple[int, ...]]]:
        twins: set[tuple[int | None, int]] = set()
        near: dict[int, dict[int, float]] = defaultdict(dict)
        by_text = defaultdict(set)
        for name, text in zip(self.sources["source_id"], self.sources["text"].map(fold), strict=True):
            if text and name in self._place:
                by_text[text].add(self._place[name])
        for readers in by_text.values():
            for index in readers:
                near[index] |= dict.fromkeys(sorted(readers - {index})[:MOST_RIVALS], 0.0)
        for (a, b), score in self._alike.items():
            near[a][b] = near[b][a] = score
            if score >= CERTAIN and {*self.names[a][:1], *self.names[b][:1]} not in self._distinct:
                twins |= {(a, b), (b, a)}
        return twins, {
            index: tuple(o for o in sorted(others, key=others.__getitem__) if (index, o) not in twins)[-MOST_RIVALS:]
            for index, others in near.items()
        }


def file_faults(rows: pd.DataFrame) -> Iterator[Finding]:
    """What decoding found. That a file is missing is known without listening."""
    for row in rows[~rows["fault"].isin(["", "audio-missing"])].itertuples():
        yield row_finding(row, row.fault, f"{row.path or 'its audio'} {row.problem}")


def _with_records(rows: pd.DataFrame, records: list[Record]) -> pd.DataFrame:
    numbers = {name: pd.Series([r.get(name) for r in records], dtype=float) for name in NUMBERS}
    words = {name: pd.Series([r.get(name, "") for r in records], dtype=object) for name in WORDS}
    return rows.assign(**numbers, **words)


def row_clips(rows: pd.DataFrame, is_call: bool, *further_fields: list[Any]) -> list[Clip]:
    """Cells that validation refuses count as empty, so that the rest of their row is still checked."""
    cells = rows.reindex(columns=["start", "end", "channel"]).apply(pd.to_numeric, errors="coerce").astype(float)
    start, end, channel = ([v if 0 <= v < 1e9 else None for v in cells[column].tolist()] for column in cells)
    channel = [None if number is None else int(number) for number in channel]
    spans = rows["span"].tolist() if "span" in rows else repeat(None)
    return list(map(Clip, rows["file"].tolist(), start, end, channel, spans, repeat(is_call), *further_fields))
