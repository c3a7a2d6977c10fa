"""Speaker embeddings from an x-vector model, and the voice prompts to compare them with."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ..audio.decode import RATE
from ..corpus.read import read_corpus
from ..extras import require
from ..files import PathLike
from ..findings import DataError, Finding, UsageError, count, some, stop_on_errors
from .pretrained import Pretrained, find, load

SHORTEST, LONGEST = RATE, 30 * RATE


def find_speaker_model(model: PathLike) -> Pretrained:
    return find(model, "ForXVector", "microsoft/wavlm-base-plus-sv")


def voiceprint(model: Pretrained, samples: np.ndarray) -> list[float]:
    """A unit vector. A clip under 1 s is repeated; one over 30 s is read in parts, as attention is quadratic."""
    extractor, network = load(model, "AutoFeatureExtractor", "AutoModelForAudioXVector")
    samples = np.resize(samples, max(len(samples), SHORTEST))
    total: np.ndarray = np.zeros(1)
    with require("torch", "models").inference_mode():
        for part in np.array_split(samples, -(-len(samples) // LONGEST)):
            inputs = extractor(part, sampling_rate=RATE, return_tensors="pt", return_attention_mask=False)
            total = total + network(**inputs.to(network.device)).embeddings[0].cpu().numpy()
    return np.round(total / np.linalg.norm(total), 6).tolist()


def voice_prompts(corpus: PathLike, source_ids: Sequence[str]) -> dict[str, Path]:
    """The prompt of each source that has one: its prompt_path, or the file that its prompt_id stands for."""
    found = read_corpus(corpus)
    stop_on_errors([finding for finding in found.findings if Path(finding.table or "").name.startswith("sources")])
    sources = found.sources.set_index("source_id")
    if strangers := pd.Index(source_ids).difference(sources.index).tolist():
        raise UsageError(
            f"{corpus} lacks {count(len(strangers), 'source')} of this release ({some(strangers)}); "
            "give the corpus that it was built from"
        )
    names, given = sources["prompt_id"], sources["prompt_path"]
    own = {source: found.resolve(path) for source, path in given.items() if path}
    by_name = {names[source]: path for source, path in own.items() if names[source]} | sources["file"].to_dict()
    paths = {source: own.get(source) or by_name.get(names[source]) for source in source_ids}
    prompts = {source: Path(path) for source, path in paths.items() if path}
    if absent := [
        Finding(
            "audio-missing", f"{path}, the voice prompt of {source}, is not a file; correct its path", ids=(source,)
        )
        for source, path in prompts.items()
        if not path.is_file()
    ]:
        raise DataError(absent)
    return prompts
