"""`analyze`: what the calls of one split did to their sources."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from ..arguments import require_choice, require_positive
from ..benchmark.systems import Scores, read_systems
from ..files import PathLike
from ..findings import Finding, Result, UsageError, some
from ..parallel import Workers
from ..release.clips import Clips
from ..release.loader import load, open_release
from . import asr, detection, dnsmos, meters, pairing, speaker
from .cache import cache_folder
from .defaults import ASR_MODEL, CORE_METRICS, METRICS, SPEAKER_MODEL
from .measure import Runner
from .meters import LOSSES, Loss, Measured
from .sampling import paired
from .shift import shift_table
from .systems import split_scores

TRAINING_SPLITS = ("train", "dev")
TABLES = ("recordings", "conditions", "summary", "spectra", "shift", "detection", "correlations", "eer_by_loss")


@dataclass(kw_only=True)
class Analysis(Result):
    """A table is None unless its metric, or scores, were given. `clips` holds the audio of `recordings`, in order."""

    split: str
    sample: int | None
    seed: int
    models: dict[str, str]
    clips: Clips
    recordings: pd.DataFrame = field(repr=False)
    conditions: pd.DataFrame = field(repr=False)
    summary: pd.DataFrame = field(repr=False)
    spectra: pd.DataFrame | None = field(default=None, repr=False)
    shift: pd.DataFrame | None = field(default=None, repr=False)
    training_features: list[str] | None = None
    detection: pd.DataFrame | None = field(default=None, repr=False)
    correlations: pd.DataFrame | None = field(default=None, repr=False)
    eer_by_loss: pd.DataFrame | None = field(default=None, repr=False)

    @property
    def losses(self) -> list[Loss]:
        changes = self.recordings.filter(regex="_change$").count()
        return [loss for loss in LOSSES if changes.get(f"{loss.column}_change")]

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: table for name in TABLES if (table := getattr(self, name)) is not None}


def analyze(
    release: PathLike,
    metrics: str | Sequence[str] = CORE_METRICS,
    *,
    split: str = "test",
    scores: Scores | None = None,
    higher_is: str | Sequence[str] = "bonafide",
    column: str | int | Sequence[str | int] | None = None,
    corpus: PathLike | None = None,
    sample: int | None = None,
    seed: int = 0,
    asr_model: PathLike = ASR_MODEL,
    speaker_model: PathLike = SPEAKER_MODEL,
    cache: PathLike | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Analysis:
    """Measure each call of a split beside its digital source. `write_analysis` saves the tables and the report.

    metrics: any of spectrum, shift, dnsmos, asr and sim, or "all".
    scores, higher_is, column: detectors' scores, as `evaluate` takes them, to set beside the loss of quality.
    corpus: where sim finds the voice prompts.
    sample: measure only this many sources, balanced by label, language and generator, with all their calls.
    asr_model, speaker_model: a Hub id or a folder.
    cache: where slow measurements are kept; realcomm-data in the user's cache folder unless given.
    jobs: processes. Unless given, asr and sim hold their model once, in this process, and use all cores from there.
    """
    chosen = _chosen(metrics)
    if sample is not None:
        require_positive("sample", sample)
    if corpus is not None and "sim" not in chosen:
        raise UsageError(
            "a corpus gives voice prompts to the sim metric alone; add sim to the metrics, or leave it out"
        )
    reader = open_release(release)
    called = reader.manifest.splits("call")
    if not called:
        raise UsageError(f"{release} holds no calls; add recordings to its corpus and build it again")
    require_choice("split", split, called)
    whole = load(release, "all", split, columns=[])
    clips = paired(whole, sample, seed)
    rows = clips.metadata

    # Whatever can be refused is refused before the long work starts.
    systems: dict[str, np.ndarray] = {}
    findings: list[Finding] = []
    if scores is not None:
        given = read_systems(scores, (), column, higher_is)
        systems, findings = split_scores(reader.rows(reader.manifest.shards), given, split)
    plan: dict[str, Callable[[Clips, Runner], Measured]] = {
        "spectrum": meters.measure_spectrum,
        "shift": meters.measure_shift,
    }
    if "dnsmos" in chosen:
        plan["dnsmos"] = partial(meters.measure_dnsmos, dnsmos.model_name())
    if "asr" in chosen:
        plan["asr"] = partial(meters.measure_asr, asr.find_whisper(asr_model))
    if "sim" in chosen:
        prompts = {} if corpus is None else speaker.voice_prompts(corpus, list(rows["source_id"].unique()))
        plan["sim"] = partial(meters.measure_sim, speaker.find_speaker_model(speaker_model), prompts)

    training_features = None
    with Workers(jobs, scheduler) as workers:
        runner = Runner(workers, cache_folder(cache), on_cluster=bool(scheduler))
        # A large model in every process would exhaust the memory.
        for_models = runner if jobs or scheduler else Runner(Workers(1), runner.cache)
        measured = {name: plan[name](clips, for_models if name in ("asr", "sim") else runner) for name in chosen}
        if "shift" in chosen and (splits := [name for name in TRAINING_SPLITS if name in called]):
            training_features = _stable(paired(load(release, "all", splits, columns=[]), sample, seed), runner)
        elif "shift" in chosen:
            message = "train and dev hold no calls, so there is no feature list for training; test never gives one"
            findings.append(Finding("no-training-calls", message, "warning"))

    recordings = pairing.recordings_table(rows, measured)
    result = Analysis(
        findings=findings + [finding for part in measured.values() for finding in part.findings],
        split=split,
        sample=sample,
        seed=seed,
        models={name: part.model for name, part in measured.items()},
        clips=clips,
        recordings=recordings,
        conditions=pairing.paired_means(recordings, pairing.CONDITION),
        summary=pairing.paired_means(recordings, ["configuration", "denoising"]),
        training_features=training_features,
    )
    if "spectrum" in measured:
        result.spectra = pairing.mean_spectra(rows, measured["spectrum"].spectra)
    if "shift" in measured:
        result.shift = shift_table(rows, measured["shift"].values)
    if systems:
        _add_detection(result, whole.metadata, systems)
    _name_models(result)
    return result


def _chosen(metrics: str | Sequence[str]) -> list[str]:
    names = re.findall(r"[^\s,，;]+", (metrics if isinstance(metrics, str) else ",".join(metrics)).casefold())
    for name in names or [""]:
        require_choice("a metric", name, [*METRICS, "all"])
    return [name for name in METRICS if name in names or "all" in names]


def _stable(clips: Clips, runner: Runner) -> list[str]:
    table = shift_table(clips.metadata, meters.measure_shift(clips, runner).values)
    return table.loc[table["condition"].isna() & table["stable"], "feature"].tolist()


def _add_detection(result: Analysis, all_rows: pd.DataFrame, systems: dict[str, np.ndarray]) -> None:
    """A condition's EER counts all its calls, sampled or not; a band can only count those that were measured."""
    result.detection = detection.condition_eers(all_rows, systems)
    if not result.losses:
        message = "no loss of quality was measured to set beside the scores; add spectrum, dnsmos, asr or sim"
        result.findings.append(Finding("no-correlation", message, "warning"))
        return
    places = pd.Index(all_rows["id"]).get_indexer(result.recordings["id"])
    of_measured = {system: scores[places] for system, scores in systems.items()}
    result.eer_by_loss = detection.eer_by_loss(result.recordings, of_measured, result.losses)
    result.correlations = table = detection.correlations(result.conditions, result.detection, result.losses)
    if len(undefined := table[table["spearman"].isna()]):
        message = (
            f"no correlation for {some(undefined['system'] + ' with ' + undefined['measure'])}: it needs "
            f"{detection.FEWEST_CONDITIONS} conditions with both labels, over which the EER and the loss both vary"
        )
        result.findings.append(Finding("no-correlation", message, "warning"))


def _name_models(result: Analysis) -> None:
    """Each table names its models, since tables get copied without their neighbours."""
    of_all = {f"{metric}_model": model for metric, model in result.models.items()}
    for name, table in result.tables.items():
        if "metric" in table:
            named = {"model": table["metric"].map(result.models)}
        elif name in ("spectra", "shift"):
            named = {"model": result.models["spectrum" if name == "spectra" else name]}
        else:
            named = {} if name == "detection" else of_all
        setattr(result, name, table.copy().assign(**named))
