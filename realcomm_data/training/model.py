"""The reference detector: its scoring, which needs only NumPy, and its file, which is plain JSON."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from ..analysis.pretrained import Pretrained
from ..audio.decode import RATE
from ..files import PathLike, check_output, read_span, write_file
from ..findings import DataError, UsageError
from ..randomness import digest
from ..release.epochs import usual_threads
from .features import KINDS, Features

FORMAT = "realcomm-detector"
FORMAT_VERSION = 1
MAX_MODEL_BYTES = 256 * 2**20
SIGNED_WITHIN = 200
TABLE = "table"
_blas = cache(lambda: ThreadpoolController().select(user_api="blas"))


@dataclass
class Scaler:
    """Keeps some columns and standardises them. A missing value becomes the mean."""

    columns: list[int]
    pooled: np.ndarray  # mean and standard deviation
    languages: dict[str, np.ndarray]  # the same by language; one that training lacked gets `pooled`

    def __call__(self, values: np.ndarray, language: str) -> np.ndarray:
        mean, deviation = self.languages.get(language, self.pooled)
        scaled = values.take(self.columns, axis=1) - mean
        scaled /= deviation
        scaled[np.isnan(scaled)] = 0
        return scaled


@dataclass
class Linear:
    weights: np.ndarray
    bias: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return (values * self.weights).sum(axis=1) + self.bias  # Unlike a product, the same in any batch.


@dataclass
class Gaussians:
    """A Gaussian mixture with diagonal covariances for each label, spoof first."""

    weights: np.ndarray
    means: np.ndarray
    variances: np.ndarray

    def __post_init__(self) -> None:
        # Each component's log density is linear in (x, x squared), so one product gives them all.
        precisions = 1 / self.variances
        slopes = np.concatenate([self.means * precisions, -precisions / 2], axis=2)
        constants = np.log(self.weights) - (np.log(self.variances) + self.means**2 * precisions).sum(axis=2) / 2
        self._slopes = slopes.reshape(self.weights.size, -1).astype(np.float32)
        self._constants = constants[..., None].astype(np.float32)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        values = values.astype(np.float32, copy=False)
        densities = (self._slopes @ np.hstack([values, values**2]).T).reshape(*self.weights.shape, -1) + self._constants
        peaks = densities.max(axis=1)
        spoof, bonafide = peaks + np.log(np.exp(np.maximum(densities - peaks[:, None], -60)).sum(axis=1))
        return bonafide - spoof


CLASSIFIERS = {"Linear": Linear, "Gaussians": Gaussians}


@dataclass
class ReferenceDetector:
    """Scores are log-likelihood ratios (for lfcc, the mean over frames); higher means bona fide."""

    features: Features
    scaler: Scaler
    classifier: Linear | Gaussians
    names: list[str] = field(default_factory=list)  # of the columns kept, where they have names
    training: dict[str, Any] = field(default_factory=dict)
    trained_on: list[str] = field(default_factory=list)  # a mark for each example, so that `score` can see a leak
    sample_rate = RATE
    length = None  # `score` then passes whole clips

    @property
    def description(self) -> dict[str, Any]:
        speech_model = self.features.speech_model
        kind = {"features": self.features.kind, "speech_model": speech_model and speech_model.name}
        return kind | self.training | {"by_language": self.needs_language, "digest": digest(self._json())}

    @property
    def needs_language(self) -> bool:
        return bool(self.scaler.languages)

    def __call__(self, clips: Sequence[np.ndarray] | np.ndarray, languages: Sequence[str] | None = None) -> np.ndarray:
        """One score for each clip of 16 kHz float samples. Clips may differ in length."""
        if self.features.kind == TABLE:
            raise UsageError("this model reads a table of features, not audio; use `realcomm score-table`")
        if any(np.ndim(clip) != 1 for clip in clips):
            raise UsageError("give a list of mono clips; for one clip, write detector([samples])")
        spoken = self._languages(languages, len(clips))
        if isinstance(self.classifier, Linear):
            return self.score_rows(np.array([self.features(clip)[0] for clip in clips]), spoken)

        def one(clip: np.ndarray, language: str) -> float:
            return self.classifier(self.scaler(self.features(clip), language)).mean(dtype=np.float64)

        # A thread for each clip is quicker than several for each of its small products.
        with _blas().limit(limits=1), ThreadPoolExecutor(usual_threads()) as threads:
            return np.array(list((threads.map if len(clips) > 1 else map)(one, clips, spoken)))

    def score_rows(self, values: np.ndarray, languages: Sequence[str] | np.ndarray | None) -> np.ndarray:
        """One score for each row of features."""
        spoken, scores = self._languages(languages, len(values)), np.empty(len(values))
        for language in set(spoken):
            own = spoken == language
            scores[own] = self.classifier(self.scaler(values[own], language))
        return scores

    def _languages(self, languages: Sequence[str] | np.ndarray | None, count: int) -> np.ndarray:
        if languages is None and self.needs_language:
            raise UsageError("this model normalises by language; give each clip's language")
        spoken = np.array([""] * count if languages is None else languages, object)
        if spoken.shape != (count,):
            raise UsageError(f"give a list with one language for each clip, {count:,} in all")
        return spoken

    def save(self, path: Path) -> None:
        check_model_path(path)
        write_file(path, self._json())

    def _json(self) -> str:
        stored = {"format": FORMAT, "format_version": FORMAT_VERSION, "type": type(self.classifier).__name__}
        return json.dumps(stored | asdict(self), default=np.ndarray.tolist, allow_nan=False) + "\n"


def is_model(path: PathLike) -> bool:
    return Path(path).is_file() and _is_signed(read_span(path, 0, SIGNED_WITHIN))


def check_model_path(path: Path) -> None:
    check_output(path, _is_signed, "a model from `realcomm train`")


def _is_signed(content: bytes) -> bool:
    return f'"{FORMAT}"'.encode() in content[:SIGNED_WITHIN]


def load_model(path: PathLike) -> ReferenceDetector:
    """Read what `train` wrote. The file holds numbers and names only, and reading it runs no code."""
    if not is_model(path) or Path(path).stat().st_size > MAX_MODEL_BYTES:
        raise UsageError(f"{path} is not a model; make one with `realcomm train`")
    try:
        stored = json.loads(Path(path).read_bytes())
        if (version := stored["format_version"]) <= FORMAT_VERSION:
            return _detector(stored)
    except (ValueError, KeyError, TypeError, IndexError, AttributeError) as error:
        raise DataError.of("model-damaged", f"{path} is damaged ({error}); copy it again, or train again") from error
    message = f"{path} has format version {version}, and this realcomm-data reads up to {FORMAT_VERSION}; upgrade it"
    raise DataError.of("model-version", message)


def _detector(stored: dict[str, Any]) -> ReferenceDetector:
    def arrays(lists: dict[str, Any]) -> dict[str, np.ndarray]:
        return {name: np.array(values, float) for name, values in lists.items()}

    scaler, speech_model = stored["scaler"], stored["features"]["speech_model"]
    detector = ReferenceDetector(
        Features(stored["features"]["kind"], Pretrained(**speech_model) if speech_model else None),
        Scaler(scaler["columns"], np.array(scaler["pooled"], float), arrays(scaler["languages"])),
        CLASSIFIERS[stored["type"]](**arrays(stored["classifier"])),
        stored["names"],
        stored["training"],
        list(map(str, stored["trained_on"])),
    )
    languages = ["", *detector.scaler.languages]
    trial = detector.score_rows(np.zeros((len(languages), max(scaler["columns"]) + 1)), languages)
    if detector.features.kind not in (*KINDS, TABLE) or not np.isfinite(trial).all():
        raise ValueError("it gives no score")
    return detector
