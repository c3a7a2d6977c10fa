"""Opening an audio container, and knowing when it was cut short.

libsndfile is quickest for WAV and FLAC; FFmpeg reads what phones write. Both accept a cut file in silence.
"""

import io
import os
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import soundfile

from .interrupts import holding_ctrl_c

BLOCK = 2**18
# Playlists and other formats that point at further files or URLs are not in this list.
FFMPEG_FORMATS = "wav,w64,flac,mp3,aac,mov,amr,ogg,matroska,asf,caf,aiff,au,nistsphere"
WAV_INTEGERS, WAV_FLOATS, WAV_EXTENSIBLE = 1, 3, 0xFFFE
STREAMING_LENGTH = 0x7FFF0000
AMR_FRAMES_PER_S = 50


class AudioError(Exception):
    """A finding's code, and the rest of a sentence that starts with the file's name."""

    def __init__(self, code: str, problem: str) -> None:
        super().__init__(code, problem)
        self.code, self.problem = code, problem

    def __str__(self) -> str:
        return self.problem

    @classmethod
    def cut_short(cls, detail: str) -> "AudioError":
        return cls("audio-truncated", f"is cut short ({detail}); copy it from the recorder again")


@dataclass
class Stream:
    rate: int
    channels: int
    codec: str
    blocks: Iterator[np.ndarray]  # int16 or float32, shaped (frames, channels)
    declared_s: float | None
    slack_s: float = 0.001


def open_stream(file: IO[bytes]) -> Stream:
    size = file.seek(0, os.SEEK_END)
    if not size:
        raise AudioError("audio-unreadable", "is empty (0 bytes); copy it from the recorder again")
    head = _read_at(file, 0, 64)
    if head[4:8] == b"ftyp":
        _check_mp4(file, size)
    if head[:4] == b"OggS":
        _check_ogg(file, size)
    if head[:4] in (b"RIFF", b"RF64") and (stream := _wav_stream(file, size)):
        return stream
    counted_flac = head[:4] == b"fLaC" and any(head[22:26])
    return _sndfile_stream(file) if counted_flac else _ffmpeg_stream(file)


def _read_at(file: IO[bytes], position: int, length: int) -> bytes:
    file.seek(position)
    return file.read(length).ljust(length, b"\0")


def _wav_stream(file: IO[bytes], size: int) -> Stream | None:
    """None for a WAV that is compressed, or was streamed and so states no length."""
    position, long_length, (coding, channels, rate, bits) = 12, None, (0, 0, 0, 0)
    while position + 8 <= size:
        name, length, body = struct.unpack("<4sI16s", _read_at(file, position, 24))
        position += 8
        if name == b"fmt ":
            coding, channels, rate, bits = struct.unpack("<HHI6xH", body)
        elif name == b"ds64":
            long_length = int.from_bytes(body[8:], "little")
        elif name == b"data" and (long_length or 0 < length < STREAMING_LENGTH):
            length = long_length or length
            if position + length > size + 1:
                raise AudioError.cut_short(f"{size - position:,} of {length:,} bytes")
            if (coding, bits) == (WAV_INTEGERS, 16) and channels and rate:
                frames = min(length, size - position) // (2 * channels)
                return Stream(rate, channels, "pcm", _raw_blocks(file, position, frames, channels), frames / rate)
            return _sndfile_stream(file) if coding in (WAV_INTEGERS, WAV_FLOATS, WAV_EXTENSIBLE) else None
        elif name in (b"data", bytes(4)):
            break
        position += length + length % 2
    return None


def _raw_blocks(file: IO[bytes], position: int, frames: int, channels: int) -> Iterator[np.ndarray]:
    for start in range(0, frames, BLOCK):
        data = _read_at(file, position + 2 * channels * start, 2 * channels * min(BLOCK, frames - start))
        yield np.frombuffer(data, "<i2").reshape(-1, channels)


def _check_mp4(file: IO[bytes], size: int) -> None:
    position = 0
    while position + 8 <= size:
        length, name, long_length = struct.unpack(">I4sQ", _read_at(file, position, 16))
        length = long_length if length == 1 else length
        if length < 8:
            return
        position += length
        if position > size and name in (b"mdat", b"moov", b"moof"):
            raise AudioError.cut_short(f"{size:,} of at least {position:,} bytes")


def _check_ogg(file: IO[bytes], size: int) -> None:
    tail = _read_at(file, max(size - 65_536, 0), min(size, 65_536))
    page = tail[tail.rfind(b"OggS\0") :]
    if len(page) < 27 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]]):
        raise AudioError.cut_short("its last page is incomplete")


def _unreadable() -> AudioError:
    return AudioError("audio-unreadable", "is not audio in a known format; give the recorder's own file, or a WAV")


def _sndfile_stream(file: IO[bytes]) -> Stream:
    file.seek(0)
    try:
        # libsndfile closes a descriptor that it fails to open, so it gets its own.
        with holding_ctrl_c():
            sound = soundfile.SoundFile(file if isinstance(file, io.BytesIO) else os.dup(file.fileno()))
    except soundfile.LibsndfileError as error:
        raise _unreadable() from error

    def blocks() -> Iterator[np.ndarray]:
        with sound:
            try:
                for _ in range(0, sound.frames, BLOCK):
                    with holding_ctrl_c():
                        block = sound.read(BLOCK, "int16" if sound.subtype == "PCM_16" else "float32", always_2d=True)
                    yield block
            except soundfile.LibsndfileError as error:
                raise AudioError.cut_short("or damaged part of the way through") from error

    codec = "flac" if sound.format == "FLAC" else "pcm"
    return Stream(sound.samplerate, sound.channels, codec, blocks(), sound.frames / sound.samplerate)


def _ffmpeg_stream(file: IO[bytes]) -> Stream:
    import av

    counts_frames = any(mark in _read_at(file, 0, 8192) for mark in (b"Xing", b"Info"))
    file.seek(0)
    try:
        options = {"format_whitelist": FFMPEG_FORMATS, "protocol_whitelist": "none"}
        container: Any = av.open(file, "r", container_options=options, metadata_errors="ignore")
    except (av.FFmpegError, OSError) as error:
        raise _unreadable() from error
    track = next(iter(container.streams.audio), None)
    if track is None or track.codec_context is None or not track.rate or not track.channels:
        container.close()
        raise _unreadable()
    codec, rate, channels = track.codec_context.codec.canonical_name, track.rate, track.channels
    codec = "pcm" if codec.startswith("pcm") and not codec.endswith("law") else codec
    # Other formats' durations are estimates from the bit rate.
    exact = container.format.name == "flac" or (container.format.name == "mp3" and counts_frames)
    declared_s = float(track.duration * track.time_base) if exact and track.duration else None
    converter = av.AudioResampler("flt", track.layout, rate, frame_size=BLOCK // 4)

    def frames() -> Iterator[Any]:
        for packet in container.demux(track):
            try:
                decoded = packet.decode()
            except av.FFmpegError:
                if not codec.startswith("amr"):
                    raise
                decoded = []
            if codec.startswith("amr") and packet.size and not decoded:
                # A silence frame, which FFmpeg's decoder drops. It still lasts 20 ms.
                silence = np.zeros((channels, rate // AMR_FRAMES_PER_S), np.float32)
                decoded = [av.AudioFrame.from_ndarray(silence, "fltp", track.layout.name)]
                decoded[0].rate = rate
            for frame in decoded:
                frame.pts = None
                yield frame
        yield None

    def blocks() -> Iterator[np.ndarray]:
        with container:
            try:
                for frame in frames():
                    for block in converter.resample(frame):
                        yield block.to_ndarray().reshape(-1, channels)
            except (av.FFmpegError, ValueError) as error:
                raise AudioError.cut_short("or damaged part of the way through") from error

    return Stream(rate, channels, codec, blocks(), declared_s, slack_s=0.2)
