"""The metrics that can be chosen. Each turns clips into columns, and says which way is worse."""

from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..audio.decode import RATE
from ..findings import Finding, count, some
from ..release.clips import Clips
from . import asr, dnsmos, speaker, spectrum
from .measure import Meter, Runner, each
from .pretrained import Pretrained
from .prosody import FEATURES, prosodic_features


@dataclass(frozen=True)
class Loss:
    """A deterioration: the change in `column` from the digital source, times `sign`, so that more is worse."""

    column: str
    metric: str
    title: str
    sign: int


LOSSES = (
    Loss("wer", "asr", "WER", 1),
    Loss("cer", "asr", "CER", 1),
    Loss("sim_prompt", "sim", "Similarity to the voice prompt", -1),
    Loss("sim_source", "sim", "Similarity to the digital source", -1),
    Loss("dnsmos_ovrl", "dnsmos", "DNSMOS OVRL", -1),
    Loss("dnsmos_sig", "dnsmos", "DNSMOS SIG", -1),
    Loss("dnsmos_bak", "dnsmos", "DNSMOS BAK", -1),
    Loss("high_band_db", "spectrum", "Energy share above 4 kHz, dB", -1),
)


@dataclass
class Measured:
    """`values` and `notes` have a row for each clip. Only `values` are compared with the digital source."""

    model: str
    values: pd.DataFrame
    notes: dict[str, Any] = field(default_factory=dict)
    spectra: pd.DataFrame | None = None
    findings: list[Finding] = field(default_factory=list)


def source_places(rows: pd.DataFrame) -> np.ndarray:
    """For each row, the position of its digital source."""
    digital = np.flatnonzero(rows["domain"] == "digital")
    return digital[pd.Index(rows["source_id"].iloc[digital]).get_indexer(rows["source_id"])]


def measure_spectrum(clips: Clips, runner: Runner) -> Measured:
    function = each(partial(spectrum.bin_energies, rate=clips.sample_rate))
    meter = Meter("spectrum", spectrum.METHOD, function, 1024, clips.sample_rate, cached=False)
    energies = np.array(runner.clips(meter, clips))
    return Measured(meter.model, spectrum.bands(energies), spectra=spectrum.spectra(energies))


def measure_shift(clips: Clips, runner: Runner) -> Measured:
    meter = Meter("shift", f"librosa {version('librosa')}", each(_feature_values), 128)
    return Measured(meter.model, pd.DataFrame(runner.clips(meter, clips), columns=list(FEATURES)))


def measure_dnsmos(model: str, clips: Clips, runner: Runner) -> Measured:
    scores = runner.clips(Meter("dnsmos", model, each(dnsmos.dnsmos), 2), clips)
    return Measured(model, pd.DataFrame(scores, columns=list(dnsmos.COLUMNS)))


def measure_asr(model: Pretrained, clips: Clips, runner: Runner) -> Measured:
    rows = clips.metadata
    rows["text"] = rows["text"].fillna("")
    has_text = np.array([bool(asr.tokens(text, "en")) for text in rows["text"]])
    transcripts = pd.Series(None, rows.index, object)
    if has_text.any():
        meter = Meter("asr", model.name, partial(asr.transcribe, model), 4, by_language=True)
        transcripts[has_text] = runner.clips(meter, clips.take(has_text))
    scored = transcripts.notna()
    triples = zip(rows["text"][scored], transcripts[scored], rows["language"][scored], strict=True)
    rates = pd.Series([asr.error_rate(*triple) for triple in triples], rows.index[scored], float).reindex(rows.index)
    by_character = rows["language"].isin(asr.BY_CHARACTER)
    findings = []
    if not has_text.all():
        problem = "have no text, and so no error rate; fill in the sources table's text column and rebuild"
        findings.append(_unscored("no-text", rows[~has_text], problem))
    if len(foreign := rows[has_text & ~scored]):
        problem = f"are in a language that {model.name} does not know ({some(foreign['language'].unique())})"
        findings.append(_unscored("asr-language", foreign, f"{problem}; use Whisper's codes and a multilingual model"))
    values = pd.DataFrame({"wer": rates.mask(by_character), "cer": rates.where(by_character)})
    notes = {"text": rows["text"], "transcript": transcripts, "asr_unscored": ~scored}
    return Measured(model.name, values, notes, findings=findings)


def measure_sim(model: Pretrained, prompts: dict[str, Path], clips: Clips, runner: Runner) -> Measured:
    rows = clips.metadata
    meter = Meter("sim", model.name, each(partial(speaker.voiceprint, model)), 8)
    # Prompts come first, so that a broken one stops the work before its long part.
    of_prompt = dict(zip(prompts, runner.files(meter, list(prompts.values())), strict=True))
    voices = np.array(runner.clips(meter, clips))
    values = pd.DataFrame({"sim_source": np.vecdot(voices, voices[source_places(rows)])})
    if prompts:
        unknown = [np.nan] * voices.shape[1]
        values["sim_prompt"] = np.vecdot(voices, [of_prompt.get(source, unknown) for source in rows["source_id"]])
    findings = []
    if len(without := rows[~rows["source_id"].isin(list(prompts))]):
        problem = "have no voice prompt, and are compared with their digital source alone (sim_source)"
        findings.append(_unscored("no-prompt", without, f"{problem}; --corpus takes prompts from a corpus's sources"))
    return Measured(model.name, values, findings=findings)


def _feature_values(samples: np.ndarray) -> list[float]:
    return list(prosodic_features(samples, RATE).values())


def _unscored(code: str, rows: pd.DataFrame, problem: str) -> Finding:
    sources = tuple(rows["source_id"].unique())
    message = f"{count(len(rows), 'recording')} of {count(len(sources), 'source')} {problem}"
    return Finding(code, message, "warning", ids=sources)
