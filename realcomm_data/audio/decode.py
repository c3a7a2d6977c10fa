"""Decoding any recorder's file by its content, in bounded memory."""

import io
import os
import tempfile
import wave
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
import soxr

from .containers import AudioError, Stream, open_stream

RATE = 16_000
MAX_RECORDING_S = 12 * 3600
MAX_CHANNELS = 8
MIN_RATE, MAX_RATE = 1000, 768_000
IN_MEMORY_BYTES = 32 * 2**20
# Resampling and lossy codecs overshoot a little; beyond this the scale itself is wrong.
MAX_PEAK = 8.0
SUFFIXES = frozenset(
    {".wav", ".flac", ".mp3", ".m4a", ".mp4", ".aac", ".amr", ".awb", ".3gp", ".3gpp", ".ogg", ".oga", ".opus"}
    | {".wma", ".webm", ".caf", ".aif", ".aiff", ".au", ".sph"}
)


@dataclass
class Recording:
    """Decoded 16-bit samples, held in memory when short and in a temporary file when long."""

    rate: int
    channels: int
    frames: int
    original_rate: int
    original_codec: str
    _samples: IO[bytes]

    def read(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        """int16, shaped (frames, channels)."""
        stop = self.frames if stop is None else min(stop, self.frames)
        self._samples.seek(2 * self.channels * start)
        data = self._samples.read(2 * self.channels * max(stop - start, 0))
        return np.frombuffer(data, np.int16).reshape(-1, self.channels)


@contextmanager
def open_recording(
    source: Path | bytes, rate: int | None = RATE, limit_s: float = MAX_RECORDING_S
) -> Iterator[Recording]:
    """Decode a whole file at `rate` (None for its own), or raise AudioError. Errors never hold the file's name."""
    with _open_bytes(source) as file, tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES) as samples:
        stream = open_stream(file)
        rate = rate or stream.rate
        too_long = AudioError("too-large", f"is longer than the limit of {limit_s:,.0f} s; cut it into parts")
        if (stream.declared_s or 0) > limit_s:
            raise too_long
        if not MIN_RATE <= stream.rate <= MAX_RATE:
            raise AudioError("audio-unreadable", f"claims a sample rate of {stream.rate:,} Hz; correct its header")
        if stream.channels > MAX_CHANNELS:
            raise AudioError("too-large", f"has {stream.channels} channels; keep at most {MAX_CHANNELS}")
        frames = 0
        for block in _converted(stream, rate):
            frames += len(block)
            if frames > limit_s * rate:
                raise too_long
            samples.write(np.ascontiguousarray(block).data)
        if stream.declared_s and frames / rate < stream.declared_s - stream.slack_s:
            raise AudioError.cut_short(f"{frames / rate:.2f} s of {stream.declared_s:.2f} s")
        if not frames:
            raise AudioError("audio-unreadable", "holds no samples; copy it from the recorder again")
        yield Recording(rate, stream.channels, frames, stream.rate, stream.codec, samples)


def read_audio(source: Path | bytes, rate: int = RATE) -> np.ndarray:
    """Any audio file as float32 mono at `rate`."""
    with open_recording(source, rate) as recording:
        return to_float(mix_down(recording.read())[0])


def live_channels(samples: np.ndarray) -> list[int]:
    """The channels that carry sound of their own: within 30 dB of the loudest, and no copy of another."""
    if samples.shape[1] == 1:
        return [0]
    power = np.square(samples, dtype=np.float32).sum(axis=0)
    live: list[int] = []
    for channel in np.flatnonzero(power >= power.max() / 1000):
        if not any(np.array_equal(samples[:, channel], samples[:, other]) for other in live):
            live.append(int(channel))
    return live


def mix_down(samples: np.ndarray) -> tuple[np.ndarray, str]:
    """One channel from several, never halved by a dead one, and a name for the choice."""
    live = live_channels(samples)
    if len(live) > 1:
        mixed = samples[:, live].mean(axis=1, dtype=np.float32)
        power = np.square(samples, dtype=np.float32).mean(axis=0)
        if np.square(mixed).mean() > power.max() / 10:  # Otherwise the channels cancel.
            return np.rint(mixed).astype(np.int16), "mix"
        live = [int(power.argmax())]
    return np.ascontiguousarray(samples[:, live[0]]), "mono" if samples.shape[1] == 1 else str(live[0])


def to_float(samples: np.ndarray) -> np.ndarray:
    return np.multiply(samples, np.float32(1 / 32768), dtype=np.float32)


def to_int16(samples: np.ndarray) -> np.ndarray:
    return np.clip(np.rint(samples * 32768), -32768, 32767).astype(np.int16)


def encode(samples: np.ndarray, rate: int = RATE, format: str = "flac") -> bytes:
    """A mono 16-bit FLAC or WAV file with no tags, from int16 or float samples."""
    pcm = samples if samples.dtype == np.int16 else to_int16(samples)
    if format == "flac":
        from .flac.write import encode_flac

        return encode_flac(pcm, rate)
    with wave.open(file := io.BytesIO(), "wb") as wav:
        wav.setparams((1, 2, rate, len(pcm), "NONE", ""))
        wav.writeframes(np.ascontiguousarray(pcm).data)
    return file.getvalue()


def audio_files(folder: Path) -> list[Path]:
    """The files below `folder` that are named like audio, less hidden ones."""
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name) for name in names if is_audio_name(name)]
    return sorted(found)


def is_audio_name(name: str) -> bool:
    return not name.startswith(".") and name[name.rfind(".") :].lower() in SUFFIXES


def _open_bytes(source: Path | bytes) -> IO[bytes]:
    if isinstance(source, bytes):
        return io.BytesIO(source)
    if not source.is_file():
        raise AudioError("audio-missing", "is not a regular local file; correct the path")
    try:
        # Opened by descriptor, so that no decoder learns the name or trusts its ending.
        return os.fdopen(os.open(source, os.O_RDONLY | getattr(os, "O_BINARY", 0)), "rb", buffering=0)
    except OSError as error:
        raise AudioError("audio-unreadable", f"cannot be opened ({error.strerror}); check its permissions") from error


def _converted(stream: Stream, rate: int) -> Iterator[np.ndarray]:
    resampler = soxr.ResampleStream(stream.rate, rate, stream.channels) if stream.rate != rate else None
    for block in stream.blocks:
        if block.dtype != np.int16:
            peak = np.abs(block).max(initial=0)
            if not np.isfinite(peak):
                raise AudioError("audio-unreadable", "holds samples that are not numbers; export it again")
            if peak > MAX_PEAK:
                raise AudioError("audio-unreadable", f"has samples of {peak:.0f}, where 1 is full scale; rescale it")
        if resampler:
            block = resampler.resample_chunk(to_float(block) if block.dtype == np.int16 else block)
        yield block if block.dtype == np.int16 else to_int16(block)
    if resampler:
        yield to_int16(resampler.resample_chunk(np.zeros((0, stream.channels), np.float32), last=True))
