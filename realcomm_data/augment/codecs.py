"""Round trips through real codecs, in this process and with their delay removed."""

import gc
import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import av
import numpy as np
import soundfile

from ..audio.decode import to_float, to_int16
from ..audio.interrupts import holding_ctrl_c
from ..findings import UsageError
from . import amr
from .dsp import at_rate, next_rate, resample

FILE_RATES = (16_000, 22_050, 24_000, 32_000, 44_100, 48_000)
BLOCK = 2**15


@dataclass(frozen=True)
class Ffmpeg:
    encoder: str
    decoder: str
    format: str = "s16"

    def check(self) -> None:
        if not {self.encoder, self.decoder} <= av.codecs_available:
            raise UsageError(f"this PyAV has no {self.encoder}; run: pip install --force-reinstall --only-binary av av")

    def __call__(
        self, samples: np.ndarray, rate: int, *, kbps: float | None = None, complexity: int | None = None
    ) -> np.ndarray:
        encoder: Any = av.CodecContext.create(self.encoder, "w")
        decoder: Any = av.CodecContext.create(self.decoder, "r")
        for context in (encoder, decoder):
            context.sample_rate, context.layout, context.thread_count = rate, "mono", 1
        encoder.format = self.format
        encoder.options = {
            "libopus": {"application": "voip", "compression_level": str(complexity)},
            "aac": {"aac_coder": "fast"},
        }.get(self.encoder, {})
        if kbps:
            encoder.bit_rate = round(1000 * kbps)
            if self.decoder == "g726":  # Its stream has no header to say so.
                decoder.options = {"bits_per_coded_sample": str(encoder.bit_rate // rate)}
        encoder.open()
        decoder.extradata = encoder.extradata
        pcm = to_int16(samples) if self.format == "s16" else samples
        frame = av.AudioFrame.from_ndarray(pcm[None], self.format, "mono")
        frame.sample_rate, frame.pts = rate, 0
        decoded = av.AudioFifo()
        for packet in [*encoder.encode(frame), *encoder.encode(None), None]:
            for part in decoder.decode(packet):
                part.pts = None
                decoded.write(part)
        whole: Any = decoded.read()
        heard = whole.to_ndarray()[0]
        return resample(to_float(heard) if heard.dtype == np.int16 else heard, whole.sample_rate, rate)


@dataclass(frozen=True)
class Sndfile:
    format: str
    subtype: str

    def check(self) -> None:
        if self.subtype not in soundfile.available_subtypes(self.format):
            raise UsageError(
                f"this libsndfile has no {self.subtype}; "
                "run: pip install --force-reinstall --only-binary soundfile soundfile"
            )

    @holding_ctrl_c()
    def __call__(self, samples: np.ndarray, rate: int, *, quality: float | None = None) -> np.ndarray:
        file, squeeze = io.BytesIO(), None if quality is None else 1 - quality
        with soundfile.SoundFile(
            file, "w", rate, 1, self.subtype, format=self.format, compression_level=squeeze
        ) as out:
            # libvorbis puts each write on the stack, and a long one overflows it.
            for start in range(0, len(samples), BLOCK):
                out.write(samples[start : start + BLOCK])
        return soundfile.read(io.BytesIO(file.getvalue()), dtype="float32")[0]


@dataclass(frozen=True)
class Codec:
    round_trip: Ffmpeg | Sndfile | amr.Amr
    rates: tuple[int, ...]
    delay: int = 0  # Samples at its own rate, beyond what the decoder removes.


CODECS = {
    "mp3": Codec(Ffmpeg("libmp3lame", "mp3float", "fltp"), FILE_RATES),
    "aac": Codec(Ffmpeg("aac", "aac", "fltp"), FILE_RATES, 1024),
    "vorbis": Codec(Sndfile("OGG", "VORBIS"), FILE_RATES),
    "opus": Codec(Ffmpeg("libopus", "libopus"), (16_000,)),
    "g722": Codec(Ffmpeg("g722", "g722"), (16_000,), 22),
    "g726": Codec(Ffmpeg("g726", "g726"), (8_000,)),
    "g711_mulaw": Codec(Ffmpeg("pcm_mulaw", "pcm_mulaw"), (8_000,)),
    "g711_alaw": Codec(Ffmpeg("pcm_alaw", "pcm_alaw"), (8_000,)),
    "gsm": Codec(Sndfile("WAV", "GSM610"), (8_000,)),
    "amr_nb": Codec(amr.NARROWBAND, (8_000,), 39),
    "amr_wb": Codec(amr.WIDEBAND, (16_000,), 95),
}


def codec(samples: np.ndarray, rate: int, *, name: str, **settings: float) -> np.ndarray:
    chosen = CODECS[name]
    inner = next_rate(rate, chosen.rates)
    if name == "mp3" and settings["kbps"] < 32:
        inner = min(inner, 24_000)  # Higher rates have no such bit rate, and LAME would pick another in silence.
    round_trip: Callable[..., np.ndarray] = chosen.round_trip
    heard = at_rate(samples, rate, inner, partial(round_trip, rate=inner, **settings), chosen.delay)
    gc.collect(0)  # PyAV's encoder leaves a reference cycle that holds the clip, in memory that Python does not count.
    return heard
