"""Pooled hidden states of a Hugging Face speech model, such as HuBERT, WavLM or wav2vec 2.0."""

from functools import cache
from typing import Any

import numpy as np

from ..analysis.pretrained import Pretrained, find, load
from ..audio.decode import RATE
from ..extras import require
from ..findings import UsageError

DEFAULT_SPEECH_MODEL = "facebook/hubert-base-ls960"
# Attention is quadratic in length, so long clips are read in windows of at most this many samples.
WINDOW = 20 * RATE
SHORTEST = RATE // 10


def embed(samples: np.ndarray, speech_model: Pretrained) -> np.ndarray:
    """The mean and standard deviation over time of the model's middle layer, for 16 kHz samples."""
    torch = require("torch", "models")
    extractor, network = _lower_half(speech_model)
    samples = np.pad(samples, (0, max(SHORTEST - len(samples), 0)))
    with torch.inference_mode():
        windows = np.array_split(samples, -(-len(samples) // WINDOW))
        inputs = (extractor(window, sampling_rate=RATE, return_tensors="pt").input_values for window in windows)
        states = torch.cat([network(values.to(network.device)).last_hidden_state[0] for values in inputs]).cpu().numpy()
    return np.concatenate([states.mean(axis=0), states.std(axis=0)])


@cache
def _lower_half(model: Pretrained) -> tuple[Any, Any]:
    if not model.revision and find(model.place, "", DEFAULT_SPEECH_MODEL) != model:
        raise UsageError(f"the speech model in {model.place} has changed since training; restore it, or train again")
    extractor, network = load(model, "AutoFeatureExtractor", "AutoModel")
    if network.main_input_name != "input_values" or not hasattr(network.config, "conv_stride"):
        raise UsageError(f'"{model.place}" does not read waveforms; use a HuBERT, WavLM or wav2vec 2.0 model')
    # The upper layers keep the words and discard how they were produced.
    network.encoder.layers = network.encoder.layers[: max(network.config.num_hidden_layers // 2, 1)]
    return extractor, network
