"""What must not cross splits: sources, groups, held-out devices and recordings."""

from collections.abc import Iterable, Iterator
from functools import partial

import pandas as pd

from ..corpus.spelling import shared_value
from ..findings import Finding, count, row_finding, some
from ..listening.twins import CERTAIN
from ..recipe import Recipe
from .hearing import Likeness

LINKING = ("speaker_id", "prompt_id", "prompt_path", "text")


def source_leaks(rows: pd.DataFrame) -> Iterator[Finding]:
    for source, together in _crossing(rows, rows["source_id"]):
        message = f"source {source} has rows in {_where(together, 'id')}; put all its versions in one split"
        yield Finding("leak-source", message, ids=(source,))


def group_leaks(sources: pd.DataFrame, recipe: Recipe) -> Iterator[Finding]:
    grouped = recipe["split"]["group_by"]
    for column in dict.fromkeys([*grouped, *LINKING, "group_id"]):
        if column not in sources or (column == "group_id" and sources["table"].any()):
            continue
        rows, values = sources, sources[column].map(partial(shared_value, column))
        if column == "prompt_path":
            values = sources["prompt_file"]
        if own := {"prompt_id": "source_id", "prompt_path": "file"}.get(column):
            prompts = sources[sources[own].isin(set(values))]
            rows, values = (
                pd.concat([rows, prompts.assign(**{column: prompts[own]})]),
                pd.concat([values, prompts[own]]),
            )
        crossing = list(_crossing(rows, values))
        if column in grouped or column == "group_id":
            for _, together in crossing:
                value = together[column].iloc[0]
                message = f'{column} "{value}" is in {_where(together)}; move these sources to one split, or drop some'
                yield Finding("leak-group", message, ids=(*together["source_id"], value))
        elif crossing:
            message = f"splits share {count(len(crossing), f'{column} value')}, as group_by leaves it out"
            ids = tuple(name for _, together in crossing for name in together["source_id"])
            yield Finding("group-overlap", message, "warning", ids=ids)


def device_leaks(calls: pd.DataFrame, recipe: Recipe) -> Iterator[Finding]:
    for key, barred in (("test_only", ["train", "dev"]), ("never_test", ["test"])):
        for device in recipe["split"][key]:
            uses = (calls["caller"] == device) | (calls["receiver"] == device)
            for call in calls[uses & calls["split"].isin(barred)].itertuples():
                problem = (
                    f"{call.source_id} is in {call.split} and has a call on {call.route}, but {device} is held out of "
                )
                yield row_finding(
                    call, "leak-device", problem + f"{' and '.join(barred)}; drop the call or move the source"
                )


def identical_audio(rows: pd.DataFrame) -> Iterator[Finding]:
    heard = rows[rows["audio_digest"] != ""]
    for _, same in heard[heard["audio_digest"].duplicated(keep=False)].groupby("audio_digest"):
        ids, paths = tuple(same["id"]), tuple(filter(None, same["path"]))
        if len(set(same["split"]) - {""}) > 1:
            message = f"identical audio is in {_where(same, 'id')}; drop all but one, or move them to one split"
            yield Finding("leak-audio", message, ids=ids, paths=paths)
        if "pair_status" in same and (same["pair_status"] == "wrong").any():
            continue  # The pair check has said which of them is at fault.
        if len(set(same["label"]) & {"bonafide", "spoof"}) > 1:
            message = f"identical audio is both bonafide and spoof ({some(ids)}); correct the label or the path"
            yield Finding("label-conflict", message, ids=ids, paths=paths)
        elif len(set(same["split"]) - {""}) <= 1 and len(set(ids)) > 1:
            message = f"{some(ids)} have identical audio; check that their paths name different recordings"
            yield Finding("audio-duplicate", message, "warning", ids=ids, paths=paths)


def twin_leaks(sources: pd.DataFrame, twins: Iterable[Likeness]) -> Iterator[Finding]:
    split, path = (dict(zip(sources["source_id"], sources[column], strict=True)) for column in ("split", "path"))
    for twin in twins:
        first, second = split[twin.first], split[twin.second]
        if first and second and first != second and not twin.identical:
            message = f"{twin.first} ({first}) and {twin.second} ({second}) {'are' if twin.certain else 'may be'} "
            message += f"the same recording (match {twin.score:.2f}). Drop one or move them to one split; if you hear "
            message += "two recordings, list the pair under [audit] distinct in recipe.toml"
            yield sound_leak(twin.score, message, twin[:2], tuple(filter(None, map(path.get, twin[:2]))))


def sound_leak(likeness: float, message: str, ids: tuple[str, ...], paths: tuple[str, ...]) -> Finding:
    if likeness >= CERTAIN:
        return Finding("leak-audio", message, ids=ids, paths=paths)
    return Finding("leak-suspected", message, "warning", ids=ids, paths=paths)


def _crossing(rows: pd.DataFrame, values: pd.Series) -> Iterator[tuple[str, pd.DataFrame]]:
    keyed = rows.assign(shared=values.to_numpy())
    keyed = keyed[(keyed["shared"] != "") & (keyed["split"] != "")]
    seen = keyed[["shared", "split"]].drop_duplicates()["shared"]
    yield from keyed[keyed["shared"].isin(seen[seen.duplicated()])].groupby("shared")


def _where(rows: pd.DataFrame, name: str = "source_id") -> str:
    return " and ".join(f"{split} ({some(part[name], 3)})" for split, part in rows.groupby("split"))
