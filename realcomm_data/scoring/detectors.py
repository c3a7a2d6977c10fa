"""Detectors of every kind behind one call: clips in, one score each out."""

import importlib.machinery
import importlib.util
import inspect
import re
import sys
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..audio.decode import RATE
from ..benchmark.keys import label_named
from ..extras import onnx_runtime, require
from ..files import PathLike, sha256
from ..findings import UsageError, some, use_one_of
from ..training.model import is_model, load_model

USUAL_LENGTH = 64_600
CALLABLE = re.compile(r"(.+\.py|[\w.]+):([\w.]+)")
KINDS = "name module:function, file.py:function, an .onnx file, a model from `realcomm train`, or hf:org/model"


@dataclass
class Detector:
    """`run(clips, context)` returns a score, or a row of class logits, for each clip."""

    run: Callable[[Any, dict[str, Any]], Any]
    description: dict[str, Any]
    length: int | None = USUAL_LENGTH
    sample_rate: int = RATE
    labels: Sequence[str] = field(default_factory=list)
    length_is_fixed: bool = False
    trained_on: Collection[str] = ()  # marks of the training clips, where they are known

    def bonafide_index(self, chosen: str | int | None) -> int | None:
        """The bona fide class: the one chosen by name or number, or else the one that the labels name."""
        if chosen is None:
            named = [index for index, label in enumerate(self.labels) if label_named(label) == "bonafide"]
            if len(self.labels) > 1 and len(named) != 1:
                raise UsageError(
                    f"the model's labels are {some(self.labels)}; say which is bona fide with --bonafide-class"
                )
            return named[0] if len(self.labels) > 1 else None
        if str(chosen) in self.labels:
            return self.labels.index(str(chosen))
        if str(chosen).isdecimal():
            return int(chosen)
        raise UsageError(
            f'the bona fide class is "{chosen}"; {use_one_of(chosen, self.labels or ["its number from 0"])}'
        )


def open_detector(detector: PathLike | Callable[..., Any], device: str | None = None) -> Detector:
    if callable(detector):
        return _from_callable(detector, device)
    name, path = str(detector), Path(detector).expanduser()
    if name.startswith("hf:"):
        return _from_transformers(name[3:], device)
    if (path / "config.json").is_file():
        return _from_transformers(str(path), device)
    if path.suffix.lower() == ".onnx" and path.is_file():
        return _from_onnx(path, device)
    if is_model(path):
        trained = _from_callable(load_model(path), device)
        trained.description |= {"kind": "trained", "name": path.name, "sha256": sha256(path)}
        return trained
    if named := CALLABLE.fullmatch(name):
        return _from_callable(_imported(*named.groups()), device)
    if re.fullmatch(r"\w[\w-]*/[\w.-]+", name) and not path.parent.exists() and not re.search(r"\.[a-z]+$", name):
        return _from_transformers(name, device)
    raise UsageError(f"{name} is {'not a detector' if path.exists() else 'not found'}; {KINDS}")


def _imported(module: str, attribute: str) -> Any:
    folder = Path.cwd()
    if module.endswith(".py"):
        if not (path := Path(module).expanduser().resolve()).is_file():
            raise UsageError(f"{module} is not found; check the path")
        folder, module = path.parent, path.stem
    # As when Python runs a script, the detector's folder comes first, so that it can import its neighbours.
    sys.path.insert(0, str(folder))
    try:
        if folder != Path.cwd() or (folder / f"{module}.py").is_file():
            found = _run_file(folder / f"{module}.py")
        else:
            found = importlib.import_module(module)
        for name in attribute.split("."):
            found = getattr(found, name)
        found = found() if inspect.isclass(found) else found
    except (Exception, SystemExit) as error:
        raise UsageError(
            f"{module}:{attribute} cannot be loaded ({describe_error(error)}); mend it, or {KINDS}"
        ) from error
    if not callable(found):
        raise UsageError(f"{module}:{attribute} cannot be called; name a function from clips to scores")
    return found


def _run_file(path: Path) -> Any:
    """By its path, because a file named model.py or test.py may share its name with a module already imported."""
    loader = importlib.machinery.SourceFileLoader(path.stem, str(path))
    spec = importlib.util.spec_from_file_location(path.stem, path, loader=loader)
    assert spec
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(path.stem, module)
    loader.exec_module(module)
    return module


def describe_error(error: BaseException) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"


def _from_callable(function: Any, device: str | None) -> Detector:
    named = function if inspect.isroutine(function) else type(function)
    description = {"kind": "python", "name": f"{named.__module__}:{named.__qualname__}"}
    method = named if named is function else getattr(named, "forward", named.__call__)
    if (code := getattr(method, "__code__", None)) and Path(code.co_filename).is_file():
        description["source_sha256"] = sha256(Path(code.co_filename))
    if isinstance(own := getattr(function, "description", None), dict):
        description |= own
    rate = getattr(function, "sample_rate", RATE)
    torch = sys.modules.get("torch")
    if torch and isinstance(function, torch.nn.Module):
        place = _on_device(function, device)

        def run(clips: Any, context: dict[str, Any]) -> Any:
            with torch.inference_mode():
                return _in_batches(lambda batch: function(torch.from_numpy(batch).to(place)), clips)
    else:
        try:
            accepted = set(inspect.signature(function).parameters)
        except ValueError:
            accepted = set()

        def run(clips: Any, context: dict[str, Any]) -> Any:
            return function(clips, **{name: value for name, value in context.items() if name in accepted})

    length, trained_on = getattr(function, "length", USUAL_LENGTH), getattr(function, "trained_on", ())
    return Detector(run, description, length, rate, trained_on=trained_on)


def _from_onnx(path: Path, device: str | None) -> Detector:
    runtime = onnx_runtime("onnx")
    has_gpu = "CUDAExecutionProvider" in runtime.get_available_providers()
    kind, _, number = (device or ("cuda" if has_gpu else "cpu")).partition(":")
    if kind not in ("cpu", "cuda")[: 1 + has_gpu]:
        raise UsageError(f"onnxruntime has no device {device} here; use cpu, or install onnxruntime-gpu for cuda")
    providers = [("CUDAExecutionProvider", {"device_id": number or "0"})] * (kind == "cuda")
    try:
        session = runtime.InferenceSession(str(path), providers=[*providers, "CPUExecutionProvider"])
    except Exception as error:
        raise UsageError(f"{path} cannot be loaded ({describe_error(error)}); export the model again") from error
    audio, *others = session.get_inputs()
    sizes = [size if isinstance(size, int) and size > 0 else None for size in audio.shape]
    if (
        any(other.name != "attention_mask" for other in others)
        or sizes[1:-1] not in ([], [1], [None])
        or len(sizes) < 2
    ):
        shapes = some(f"{given.name} {given.shape}" for given in session.get_inputs())
        raise UsageError(
            f"{path} takes {shapes}; export it to take [batch, samples], or call it from a Python function"
        )
    outputs = [output.name for output in session.get_outputs()]
    wanted = outputs if len(outputs) == 1 else [name for name in outputs if name in ("logits", "score", "scores")]
    if len(wanted) != 1:
        raise UsageError(f"{path} has the outputs {some(outputs)}; name one of them logits or score")

    def forward(batch: np.ndarray) -> np.ndarray:
        # A model exported with a fixed batch size is given the last clips over again.
        full = np.resize(batch, (sizes[0] or len(batch), batch.shape[1]))
        inputs = {audio.name: full[:, None] if len(sizes) == 3 else full}
        inputs |= {mask.name: np.ones(full.shape, np.int32 if "32" in mask.type else np.int64) for mask in others}
        return np.atleast_1d(session.run(wanted, inputs)[0])[: len(batch)]

    description = {"kind": "onnx", "name": path.name, "sha256": sha256(path)}
    length, fixed = sizes[-1] or USUAL_LENGTH, sizes[-1] is not None
    return Detector(lambda clips, _: _in_batches(forward, clips, sizes[0]), description, length, length_is_fixed=fixed)


def _from_transformers(name: str, device: str | None) -> Detector:
    torch, transformers = require("torch", "models"), require("transformers", "models")
    try:
        model, loading = transformers.AutoModelForAudioClassification.from_pretrained(
            name, trust_remote_code=False, output_loading_info=True, dtype=torch.float32
        )
        extractor = transformers.AutoFeatureExtractor.from_pretrained(name, trust_remote_code=False)
    except Exception as error:
        remedy = "name an audio-classification model that needs no code of its own, or call it from a Python function"
        raise UsageError(f"{name} cannot be loaded ({describe_error(error)}); {remedy}") from error
    # The mask embedding is used only in training, and many checkpoints leave it out.
    if untrained := sorted(key for key in loading["missing_keys"] if "masked_spec_embed" not in key):
        raise UsageError(f"{name} has no weights for {some(untrained, 3)}, so it would score at random; fine-tune it")
    place, rate = _on_device(model, device), extractor.sampling_rate

    def forward(batch: np.ndarray) -> Any:
        with torch.inference_mode():
            return model(**extractor(list(batch), sampling_rate=rate, return_tensors="pt").to(place)).logits

    description: dict[str, Any] = {"kind": "transformers", "name": name}
    if (folder := Path(name)).is_dir():
        weights = sorted([*folder.glob("*.safetensors"), *folder.glob("pytorch_model*.bin")])
        description |= {"name": folder.resolve().name, "sha256": {file.name: sha256(file) for file in weights}}
    else:
        description["revision"] = getattr(model.config, "_commit_hash", None)
    labels = [str(label) for _, label in sorted(model.config.id2label.items())]
    return Detector(lambda clips, _: _in_batches(forward, clips), description, sample_rate=rate, labels=labels)


def _on_device(model: Any, device: str | None) -> Any:
    torch = sys.modules["torch"]
    place = device or torch.accelerator.current_accelerator(check_available=True) or "cpu"
    try:
        model.to(place).eval()
    except (RuntimeError, AssertionError) as error:
        raise UsageError(f"the device {place} cannot be used ({describe_error(error)}); try --device cpu") from error
    return place


def _in_batches(forward: Callable[[np.ndarray], Any], clips: Any, most: int | None = None) -> np.ndarray:
    """Whole clips go one at a time, because padding would make a score depend on its neighbours."""
    step = (most or len(clips)) if isinstance(clips, np.ndarray) else 1
    batches = (np.asarray(clips[start : start + step]) for start in range(0, len(clips), step))
    return np.concatenate([np.atleast_1d(as_array(forward(batch))) for batch in batches])


def as_array(output: Any) -> np.ndarray:
    output = getattr(output, "logits", output)
    try:
        return np.asarray(output.detach().cpu().double() if hasattr(output, "detach") else output, np.float64)
    except (TypeError, ValueError, RuntimeError) as error:
        problem = f"the detector returned a {type(output).__name__} that is no array of numbers"
        raise UsageError(f"{problem}; return only the scores, or only the logits") from error
