"""AMR-NB and AMR-WB through the system's opencore and VisualOn libraries. No wheel has their encoders."""

import ctypes
import ctypes.util
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from ..audio.decode import to_float, to_int16
from ..findings import UsageError

INSTALL = "sudo apt-get install libopencore-amrnb0 libopencore-amrwb0 libvo-amrwbenc0"
LARGEST_PACKET = 64
POINTER, INT = ctypes.c_void_p, ctypes.c_int


@dataclass(frozen=True)
class Amr:
    """Each half is a library's name, the prefix of its functions, and the name of the one that codes a frame."""

    encoder: tuple[str, str, str]
    decoder: tuple[str, str, str]
    frame: int
    modes_kbps: tuple[float, ...]

    def check(self) -> None:
        _library(self.encoder[0]), _library(self.decoder[0])

    def __call__(self, samples: np.ndarray, rate: int, *, kbps: float) -> np.ndarray:
        """Code and decode whole frames, with silence detection off."""
        open_encoder, encode, close_encoder = _functions(*self.encoder, (POINTER, INT, POINTER, POINTER, INT))
        open_decoder, decode, close_decoder = _functions(*self.decoder, (POINTER, POINTER, POINTER, INT))
        mode, packet = self.modes_kbps.index(kbps), ctypes.create_string_buffer(LARGEST_PACKET)
        frames = to_int16(samples).reshape(-1, self.frame)
        encoder, decoder = open_encoder(0), open_decoder()
        try:
            for address in range(frames.ctypes.data, frames.ctypes.data + frames.nbytes, frames.strides[0]):
                encode(encoder, mode, address, packet, 0)
                decode(decoder, packet, address, 0)
        finally:
            close_encoder(encoder)
            close_decoder(decoder)
        return to_float(frames.ravel())


NARROWBAND = Amr(
    ("opencore-amrnb", "Encoder_Interface", "Encode"),
    ("opencore-amrnb", "Decoder_Interface", "Decode"),
    160,
    (4.75, 5.15, 5.9, 6.7, 7.4, 7.95, 10.2, 12.2),
)
WIDEBAND = Amr(
    ("vo-amrwbenc", "E_IF", "encode"),
    ("opencore-amrwb", "D_IF", "decode"),
    320,
    (6.6, 8.85, 12.65, 14.25, 15.85, 18.25, 19.85, 23.05, 23.85),
)


@cache
def _library(name: str) -> ctypes.CDLL:
    if not (path := ctypes.util.find_library(name)):
        raise UsageError(f"AMR needs the system library lib{name}; on Debian or Ubuntu, run: {INSTALL}")
    return ctypes.CDLL(path)


@cache
def _functions(library: str, prefix: str, verb: str, arguments: tuple[Any, ...]) -> tuple[Any, Any, Any]:
    start, work, stop = (_library(library)[f"{prefix}_{name}"] for name in ("init", verb, "exit"))
    start.restype, work.argtypes, stop.argtypes = POINTER, arguments, (POINTER,)
    return start, work, stop
