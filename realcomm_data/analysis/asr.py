"""Transcripts from Whisper, and error rates in the manner of Seed-TTS Eval."""

import re
import string
import unicodedata
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np

from ..audio.decode import RATE
from ..extras import require
from ..files import PathLike
from .pretrained import Pretrained, find, load, quiet

WHISPER_WINDOW = 30 * RATE
CHINESE = frozenset({"zh", "yue"})
# Written without spaces between words, and so scored by character.
BY_CHARACTER = CHINESE | {"ja", "th", "lo", "my", "km"}
CHINESE_SIGNS = "＄＋＜＝＞＾｀｜～〾〿"


def find_whisper(model: PathLike) -> Pretrained:
    require("opencc", "models")
    require("rapidfuzz", "models")
    return find(model, "WhisperForConditionalGeneration", "openai/whisper-small")


def transcribe(model: Pretrained, clips: Iterable[np.ndarray], language: str) -> list[str | None]:
    """Greedy transcripts of whole clips, or None for each if the model does not know the language."""
    processor, network = load(model, "AutoProcessor", "AutoModelForSpeechSeq2Seq")
    batch = list(clips)
    known = getattr(network.generation_config, "lang_to_id", None) or {}
    if f"<|{language}|>" not in (known or {"<|en|>"}):
        return [None] * len(batch)
    task = {"language": language, "task": "transcribe"} if known else {}

    def heard(batch: list[np.ndarray], long: bool = False) -> list[str]:
        whole = {"truncation": False, "padding": "longest"} if long else {}
        inputs = processor(batch, sampling_rate=RATE, return_tensors="pt", return_attention_mask=True, **whole)
        tokens = network.generate(**inputs.to(network.device), **task, num_beams=1, return_timestamps=long)
        return [text.strip() for text in processor.batch_decode(tokens, skip_special_tokens=True)]

    with quiet():
        if max(map(len, batch)) <= WHISPER_WINDOW:
            return [*heard(batch)]
        return [heard([clip], len(clip) > WHISPER_WINDOW)[0] for clip in batch]


def error_rate(text: str, transcript: str, language: str) -> float:
    """Edits over the length of `text`, in words or characters. NaN if `text` has none."""
    said, heard = tokens(text, language), tokens(transcript, language)
    edits = require("rapidfuzz.distance.Levenshtein", "models").distance(said, heard)
    return edits / len(said) if said else np.nan


def tokens(text: str, language: str) -> list[str]:
    """Lower case, with no punctuation but the apostrophe, Chinese simplified, and numbers left as written."""
    text = re.sub(r"(?<=[A-Za-z])’(?=[A-Za-z])", "'", unicodedata.normalize("NFC", text)).lower()
    text = "".join(sign for sign in text if sign == "'" or not _is_punctuation(sign))
    if language in CHINESE:
        text = _simplifier().convert(text)
    return list("".join(text.split())) if language in BY_CHARACTER else text.split()


def _is_punctuation(sign: str) -> bool:
    return unicodedata.category(sign).startswith("P") or sign in string.punctuation + CHINESE_SIGNS


@cache
def _simplifier() -> Any:
    return require("opencc", "models").OpenCC("t2s")
