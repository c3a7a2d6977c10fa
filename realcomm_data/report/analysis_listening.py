"""Choosing what the listening page plays."""

from typing import Any

import pandas as pd

from ..analysis.analyze import Analysis
from ..analysis.defaults import LISTENING_CLIPS
from ..randomness import digest
from .figures import CONFIGURATION_NAMES

BONA_FIDE = "bona fide"
LONGEST_S = 30
CAPTIONS = {
    "dnsmos_ovrl": "OVRL {:.2f}",
    "wer": "WER {:.0%}",
    "cer": "CER {:.0%}",
    "sim_prompt": "SIM to prompt {:.2f}",
    "sim_source": "SIM to source {:.2f}",
    "high_band_db_change": "above 4 kHz {:+.0f} dB",
}


def listening(result: Analysis, most: int = LISTENING_CLIPS) -> tuple[dict[str, Any], dict[str, int]]:
    """The page's data, and each clip's file name and row.

    There is one source for each language, generator and route: the most completely recorded, then by lot. No
    measurement or score has a say. With too many for `most` clips, every voice gets a route before any gets two.
    """
    rows = result.clips.metadata
    rows["generator"] = rows["generator"].fillna(BONA_FIDE)
    suffix = result.clips.recipe["audio"]["format"]
    short = rows[rows.groupby("source_id")["duration_s"].transform("max") <= LONGEST_S]
    calls = short[short["domain"] == "call"]
    digital = {source: place for place, source in short.loc[short["domain"] == "digital", "source_id"].items()}
    voice = ["language", "generator"]
    options = calls.groupby([*voice, "route", "source_id"]).size().reset_index(name="calls")
    options["lot"] = options["source_id"].map({source: digest(result.seed, source, "listening") for source in digital})
    best = options.sort_values(["calls", "lot", "route"], ascending=[False, True, True]).drop_duplicates(
        [*voice, "route"]
    )
    best = best.assign(turn=best.groupby(voice).cumcount()).sort_values("turn", kind="stable")
    recorded = calls.groupby(["source_id", "route"]).groups
    measures = result.recordings.filter([*CAPTIONS, "transcript"])

    def name(place: int) -> str:
        return f"clips/{rows.at[place, 'audio_digest']}.{suffix}"

    def clip(place: int) -> dict[str, str]:
        known = measures.loc[place].dropna()
        figures = [form.format(known[column]) for column, form in CAPTIONS.items() if column in known]
        return {"file": name(place), "figures": " · ".join(figures), "transcript": known.get("transcript", "")}

    files: dict[str, int] = {}
    examples = []
    for example in best.to_dict("records"):
        source, places = digital[example["source_id"]], recorded[example["source_id"], example["route"]]
        if len(more := files | {name(place): place for place in [source, *places]}) > most:
            continue
        files = more
        setups: dict[str, dict[str, Any]] = {configuration: {} for configuration in CONFIGURATION_NAMES}
        for place in places:
            setups[rows.at[place, "configuration"]][rows.at[place, "denoising"]] = clip(place)
        text = rows.at[source, "text"]
        chosen_by = {key: example[key] for key in [*voice, "route", "source_id"]}
        examples.append(chosen_by | {"text": "" if pd.isna(text) else text, "digital": clip(source), "calls": setups})
    examples.sort(key=lambda e: (e["language"], e["generator"] != BONA_FIDE, e["generator"], e["route"]))
    return {"examples": examples, "possible": len(best), "clips": len(files)}, files
