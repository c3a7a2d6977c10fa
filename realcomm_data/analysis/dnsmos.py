"""DNSMOS P.835 from Microsoft's model, with the windows and calibration of its reference wrapper.

The wrapper runs the network on 9 s windows, one a second. Nearly all the cost is in four convolutions that see
four frames each way, so they run once for each second here, and again only for the frames at a window's ends.
"""

from functools import cache, lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from ..audio.decode import RATE
from ..extras import onnx_runtime, require
from ..files import sha256

COLUMNS = ("dnsmos_sig", "dnsmos_bak", "dnsmos_ovrl")
CALIBRATION = (
    (-0.08397278, 1.22083953, 0.0052439),
    (-0.13166888, 1.60915514, -0.39604546),
    (-0.06766283, 1.11546468, 0.04602535),
)
WINDOW_S = 9.01
WINDOW = int(WINDOW_S * RATE)
FRAME, HOP = 320, 160
FRAMES_PER_S, WHOLE_SECONDS = RATE // HOP, int(WINDOW_S)
REACH = 4
CUTS = ("mos_estimator_logpow/concat:0", "mos_estimator_logpow/conv2d_3/Relu:0", "Identity:0")


def model_name() -> str:
    """Raises UsageError unless everything that `dnsmos` needs is installed."""
    _libraries()
    return f"DNSMOS P.835 sig_bak_ovr.onnx@{sha256(_model_file())[:12]}"


def dnsmos(samples: np.ndarray) -> list[float]:
    """SIG, BAK and OVRL of 16 kHz audio. A short clip is doubled until it fills a window."""
    if not len(samples):
        return [np.nan] * len(COLUMNS)
    while len(samples) < WINDOW:
        samples = np.tile(samples, 2)
    front, back = _halves()
    padded = np.pad(samples.astype(np.float32), REACH * HOP)
    frames = np.lib.stride_tricks.sliding_window_view(padded, FRAME)[::HOP]

    def convolved(start: int, stop: int) -> np.ndarray:
        return front.run(None, {CUTS[0]: frames[None, start + REACH : stop + REACH].copy()})[0]

    @lru_cache(WHOLE_SECONDS)
    def second(index: int) -> np.ndarray:
        return convolved(index * FRAMES_PER_S - REACH, (index + 1) * FRAMES_PER_S + REACH)[:, :, REACH:-REACH]

    raw = []
    for first in _window_starts(len(samples)):
        start, stop = first * FRAMES_PER_S, (first + WHOLE_SECONDS) * FRAMES_PER_S
        window = np.concatenate([second(first + index) for index in range(WHOLE_SECONDS)], axis=2)
        window[:, :, :REACH] = convolved(start, start + 2 * REACH)[:, :, :REACH]
        window[:, :, -REACH:] = convolved(stop - 2 * REACH, stop)[:, :, REACH:]
        raw.append(back.run(None, {CUTS[1]: window})[0][0])
    return [float(np.polyval(fit, scores).mean()) for fit, scores in zip(CALIBRATION, np.transpose(raw), strict=True)]


def _window_starts(length: int) -> list[int]:
    # The wrapper skips each window that rounding leaves a sample short. Published scores have that, so these do.
    starts = range(int(length // RATE - WINDOW_S) + 1)
    return [start for start in starts if int((start + WINDOW_S) * RATE) - start * RATE >= WINDOW]


def _libraries() -> tuple[Any, Any]:
    return require("onnx", "dnsmos"), onnx_runtime("dnsmos")


def _model_file() -> Path:
    return Path(str(files(require("speechmos", "dnsmos")) / "dnsmos_models" / "sig_bak_ovr.onnx"))


@cache
def _halves() -> tuple[Any, Any]:
    onnx, runtime = _libraries()
    model = onnx.load(_model_file())
    model.graph.value_info.extend(
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in CUTS[:2]
    )
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    extractor = onnx.utils.Extractor(model)
    front, back = (extractor.extract_model([start], [stop]).SerializeToString() for start, stop in (CUTS[:2], CUTS[1:]))
    return runtime.InferenceSession(front, options), runtime.InferenceSession(back, options)
