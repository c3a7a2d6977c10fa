"""Finding, naming and loading Transformers models. No code from a model's repository is run."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from ..extras import require
from ..files import PathLike, sha256
from ..findings import UsageError, some
from ..randomness import digest


@dataclass(frozen=True)
class Pretrained:
    """`name` holds the commit, or a hash of a folder's files, so that it stands for one set of weights."""

    name: str
    place: str
    revision: str | None


def find(model: PathLike, architecture: str, example: str) -> Pretrained:
    """A Hub id or a folder whose architecture's name ends in `architecture`. Only its config is downloaded yet."""
    from huggingface_hub import hf_hub_download

    require("torch", "models")
    require("transformers", "models")
    folder = Path(model).expanduser().resolve()
    with _explained(str(model)):
        config = folder / "config.json" if folder.is_dir() else Path(hf_hub_download(str(model), "config.json"))
        declared = json.loads(config.read_bytes()).get("architectures") or []
    if not any(name.endswith(architecture) for name in declared):
        raise UsageError(f'"{model}" is a {some(declared) or "model of no stated kind"}; use one like {example}')
    if folder.is_dir():
        content = digest([(path.name, sha256(path)) for path in sorted(folder.iterdir()) if path.is_file()])
        return Pretrained(f"{folder.name}@{content[:12]}", str(folder), None)
    commit = config.parent.name
    return Pretrained(f"{model}@{commit[:12]}", str(model), commit)


@cache
def load(model: Pretrained, processor_class: str, network_class: str) -> tuple[Any, Any]:
    """The processor, and the network in float32, on a CUDA device where there is one."""
    torch, transformers = require("torch", "models"), require("transformers", "models")
    options = {"revision": model.revision, "trust_remote_code": False}
    with _explained(model.place), quiet():
        processor = getattr(transformers, processor_class).from_pretrained(model.place, **options)
        network, loading = getattr(transformers, network_class).from_pretrained(
            model.place, dtype=torch.float32, output_loading_info=True, **options
        )
    if missing := sorted(name for name in loading["missing_keys"] if not name.endswith("masked_spec_embed")):
        raise UsageError(f'"{model.place}" lacks the weights {some(missing, 3)}; use a fully trained model')
    return processor, network.to("cuda" if torch.cuda.is_available() else "cpu").eval()


@contextmanager
def quiet() -> Iterator[None]:
    """Transformers would repeat its advice for every batch."""
    logging = require("transformers", "models").logging
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)


@contextmanager
def _explained(model: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The Hub client, safetensors and torch share no narrower base class.
        reason = str(error).partition("\n")[0].partition(". ")[0]
        message = f'the model "{model}" cannot be loaded ({reason}); check the Hub id and the network, or give a folder'
        raise UsageError(message) from error
