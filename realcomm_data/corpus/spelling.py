"""Cells as people type them, turned into the schemas' values. What is not understood is left as typed."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any

from ..schema import CONFIGURATIONS

SYNONYMS = {
    "label": {"bonafide": "real human genuine", "spoof": "spoofed fake synthetic deepfake"},
    "language": {"en": "english eng enus engb 英语 英文", "zh": "mandarin chinese cmn zho zhcn 中文 普通话 汉语"},
    "injection": {"ota": "overtheair", "ltm": "linetomicrophone linetomic wired"},
    "mode": {"handset": "earpiece", "speakerphone": "speaker handsfree"},
    "denoising": {
        "off": "false no disabled",
        "on": "true yes enabled",
        "not_available": "na unavailable notapplicable noswitch",
    },
    "split": {"train": "training", "dev": "development validation valid val", "test": "testing eval evaluation"},
    "review": {"keep": "", "drop": ""},
    "channel": {"0": "left l", "1": "right r"},
    "configuration": dict(zip(CONFIGURATIONS, ("handset", "speakerphone", "linetomicrophone"), strict=True)),
}
HEADERS = {
    "speaker_id": ("speaker", "speakerid", "speaker_name", "spk", "spk_id", "talker", "voice", "voice_id", "说话人"),
    "text": ("transcript", "transcription", "sentence", "文本"),
    "source_id": ("sourceid", "source"),
    "path": ("file", "filename", "file_name", "file_path", "audio_path"),
    "start": ("start_s", "start_time"),
    "end": ("end_s", "end_time"),
}
PLACEHOLDERS = {"", "na", "none", "null", "notapplicable"}
ARROW = re.compile(r"\s*(?:[-–—=]*>|[→⇒➔➜⟶]|_to_|\sto\s)\s*", re.IGNORECASE)


def fold(text: str) -> str:
    """Without case, spacing or punctuation: the form in which names and sentences are compared."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())


def shared_value(column: str, cell: str) -> str:
    """The form in which two sources' cells count as the same."""
    if column == "speaker_id":
        return unicodedata.normalize("NFKC", cell).casefold()
    return fold(cell) if column == "text" else cell


@cache
def speller(column: str) -> Callable[[str], str]:
    """For a column of SYNONYMS, in a table that has no recipe."""
    return _speller(SYNONYMS[column], SYNONYMS[column])


def spellers(recipe: Mapping[str, Any]) -> dict[str, Callable[[str], str]]:
    """For each column with a fixed vocabulary or form, the function that puts a cell into it."""
    device = _speller(recipe["devices"])
    spell = {column: speller(column) for column in SYNONYMS}
    return spell | {
        "language": _speller(recipe["languages"], SYNONYMS["language"]),
        "generator": _speller(recipe["generators"], may_be_empty=True),
        "mode": _speller(SYNONYMS["mode"], SYNONYMS["mode"], may_be_empty=True),
        "channel": lambda cell: re.sub(r"[.,]0*$", "", spell["channel"](cell) if cell.isalpha() else cell),
        "caller": device,
        "receiver": device,
        "route": lambda cell: "->".join(map(device, ARROW.split(cell))),
        "start": _seconds,
        "end": _seconds,
    }


def _speller(
    values: Iterable[str], synonyms: dict[str, str] | None = None, may_be_empty: bool = False
) -> Callable[[str], str]:
    exact = set(values)
    meant = dict.fromkeys(PLACEHOLDERS if may_be_empty else (), "")
    for value in sorted(exact):
        meant |= dict.fromkeys([fold(value), *(synonyms or {}).get(value, "").split()], value)
    return lambda cell: cell if cell in exact else meant.get(fold(cell), cell)


def _seconds(cell: str) -> str:
    """12.5, 12,5, 1 012,5 s or 1:02:03.5. Of two kinds of separator, the last is the decimal one."""
    text = re.sub(r"[\s'’]|s$", "", unicodedata.normalize("NFKC", cell))
    if "," in text and "." in text:
        text = text.replace(min(",.", key=text.rindex), "")
    text = text.replace(",", ".")
    if re.fullmatch(r"\d+(:\d\d?){1,2}(\.\d+)?", text):
        return str(sum(float(part) * 60**power for power, part in enumerate(reversed(text.split(":")))))
    return text if re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", text) else cell
