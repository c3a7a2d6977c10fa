"""Which part of a clip a detector is given, and how a short one is filled."""

from dataclasses import dataclass

import numpy as np

from ..arguments import require_choice, require_positive
from ..findings import UsageError
from ..randomness import generator


@dataclass(frozen=True)
class Window:
    length: int | None = None
    crop: str = "start"
    pad: str = "repeat"
    seed: int = 0

    def __post_init__(self) -> None:
        if self.length is not None:
            require_positive("length", self.length)
        require_choice("crop", self.crop, ("start", "random"))
        require_choice("pad", self.pad, ("repeat", "zeros"))
        if self.length is None and (self.crop, self.pad) != ("start", "repeat"):
            raise UsageError("crop and pad need a length, such as length=64_600")

    def span(self, available: int, key: str, epoch: int) -> tuple[int, int]:
        """The start and stop to take from `available` samples."""
        if self.length is None or available <= self.length:
            return 0, available
        start = 0
        if self.crop == "random":
            start = int(generator(self.seed, key, epoch, "crop").integers(available - self.length + 1))
        return start, start + self.length

    def fill(self, samples: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """int16 or float samples as float32 of the window's length, written to `out` if it is given."""
        out = np.empty(self.length or len(samples), np.float32) if out is None else out
        filled = len(samples)
        np.multiply(samples, np.float32(1 / 32768 if samples.dtype == np.int16 else 1), out=out[:filled])
        if self.pad == "zeros":
            out[filled:] = 0
            return out
        while filled < len(out):
            more = min(filled, len(out) - filled)
            out[filled : filled + more] = out[:more]
            filled += more
        return out
