"""RealComm-Aug as one callable."""

import secrets
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arguments import require_choice
from ..audio.decode import MAX_CHANNELS, RATE, read_audio, to_float
from ..files import PathLike
from ..findings import UsageError
from ..randomness import digest
from .plans import Plan, apply_plan, check_plan, draw_plan
from .recipes import RecipeLike, augment_recipe
from .sounds import Sounds

RATES = (8_000, 192_000)
Batch = Mapping[str, Any]


class Augment:
    """Pass speech through a simulated room, device, and file codec or call. It never sees the label.

    `recipe` is "default", "mobile" (which adds AMR), a TOML file or a dict of changes to the default.
    `rooms`, `noise` and `devices` are folders of recordings to use in place of the synthetic ones.
    The object keeps nothing between calls, so threads and processes can share it.
    """

    def __init__(
        self,
        recipe: RecipeLike = "default",
        *,
        seed: int = 0,
        rooms: PathLike | None = None,
        noise: PathLike | None = None,
        devices: PathLike | None = None,
    ) -> None:
        self.recipe, self.seed = augment_recipe(recipe), int(seed)
        folders = self.recipe["folders"]
        given = {"rooms": rooms, "noise": noise, "devices": devices}
        folders |= {kind: str(Path(folder).expanduser().resolve()) for kind, folder in given.items() if folder}
        self._sounds = {kind: Sounds(kind, Path(folder)) for kind, folder in folders.items() if folder}

    def __call__(self, samples: ArrayLike, sample_rate: int, *, key: object = None, epoch: int = 0) -> np.ndarray:
        """Draw a plan and apply it."""
        return self._apply(self.draw(key, epoch), samples, sample_rate)

    def draw(self, key: object = None, epoch: int = 0) -> Plan:
        """A plan, as plain JSON. With a key it depends on seed, key and epoch alone; without, it is new each time."""
        token = secrets.token_hex(16) if key is None else digest(self.seed, str(key), int(epoch))
        return draw_plan(self.recipe, self._sounds, token)

    def apply(self, plan: Plan, samples: ArrayLike, sample_rate: int) -> np.ndarray:
        """Follow a plan exactly on (samples,) or (channels, samples). The result is float32, of that shape."""
        check_plan(plan, self.recipe)
        return self._apply(plan, samples, sample_rate)

    def _apply(self, plan: Plan, samples: ArrayLike, sample_rate: int) -> np.ndarray:
        require_rate(sample_rate)
        waveform = _waveform(samples)
        if not waveform.size:
            return waveform.copy()
        channels = [list(self.pieces(plan, channel, int(sample_rate))) for channel in np.atleast_2d(waveform)]
        pieces = [piece for channel in channels for piece in channel]
        return (np.concatenate(pieces) if pieces[1:] else pieces[0]).reshape(waveform.shape)

    def pieces(self, plan: Plan, mono: np.ndarray, sample_rate: int) -> Iterator[np.ndarray]:
        """What `apply` gives for a drawn plan and one float32 or int16 channel, a part at a time and unchecked."""
        return apply_plan(plan, mono, sample_rate, self._sounds)

    def transform(self, epoch: int = 0, *, audio: str = "audio", key: str | None = "id") -> Callable[[Batch], Batch]:
        """A function for a Hugging Face dataset's `with_transform`, keyed by a column unless `key` is None.

        The audio column becomes {"array", "sampling_rate"}. Rows whose `domain` is "call" are not augmented.
        """
        return partial(self._transform, epoch=epoch, audio=audio, key=key)

    def _transform(self, batch: Batch, *, epoch: int, audio: str, key: str | None) -> Batch:
        if audio not in batch:
            if any(_is_clip(column[0]) for column in batch.values() if len(column)):
                require_choice("audio", audio, batch)
            return batch  # Some other column was asked for by itself.
        if key is not None and key not in batch:
            raise UsageError(f'the rows have no "{key}"; read whole rows, and name their id as key=, or pass key=None')
        clips = []
        for row, clip in enumerate(batch[audio]):
            samples, rate = _decoded(clip)
            if "domain" not in batch or batch["domain"][row] != "call":
                samples = self(samples, rate, key=None if key is None else batch[key][row], epoch=epoch)
            clips.append({"array": samples, "sampling_rate": rate})
        return {**batch, audio: clips}

    def to_dict_private(self) -> dict[str, Any]:
        """audiomentations asks each member of a chain for this in order to print the chain."""
        return {"__class_fullname__": "realcomm_data.Augment", "recipe": self.recipe, "seed": self.seed}

    def __repr__(self) -> str:
        return f"Augment(seed={self.seed}, scenarios={self.recipe['scenarios']})"


def require_rate(sample_rate: int) -> None:
    if not RATES[0] <= sample_rate <= RATES[1]:
        raise UsageError(f"sample_rate is {sample_rate}; give it in Hz, from {RATES[0]:,} to {RATES[1]:,}")


def _waveform(samples: ArrayLike) -> np.ndarray:
    array = np.asarray(samples)
    if array.dtype == np.int16:
        array = to_float(array)
    if array.dtype.kind != "f":
        raise UsageError(f"samples are {array.dtype}; pass floats where 1 is full scale, or int16")
    if array.ndim not in (1, 2) or (array.ndim == 2 and len(array) > MAX_CHANNELS):
        raise UsageError(f"samples have shape {array.shape}; pass one clip, as (samples,) or (channels, samples)")
    if not np.isfinite(array).all():
        raise UsageError("samples hold NaN or infinity; check what produced them")
    return np.ascontiguousarray(array, np.float32)


def _is_clip(value: Any) -> bool:
    return hasattr(value, "get_all_samples") or (isinstance(value, Mapping) and bool({"array", "bytes"} & set(value)))


def _decoded(clip: Any) -> tuple[np.ndarray, int]:
    """A value of an Audio column, whether `datasets` decoded it or not."""
    if not _is_clip(clip):
        raise UsageError('the audio column must be an Audio feature, or hold {"array", "sampling_rate"}')
    if isinstance(clip, Mapping) and "array" not in clip:
        return read_audio(clip["bytes"] or Path(clip["path"])), RATE
    return _waveform(clip["array"]), clip["sampling_rate"]
