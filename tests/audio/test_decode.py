import io
import os

import numpy as np
import pytest
import soundfile
from factory import RATE, read_rows, voice, write_audio, write_m4a

from realcomm_data.audio.containers import AudioError
from realcomm_data.audio.decode import encode, mix_down, open_recording, read_audio, to_int16
from realcomm_data.audio.measure import measure

SPEECH = voice(0, 3)


def fault(source, **options):
    with pytest.raises(AudioError) as caught, open_recording(source, **options):
        pass
    return caught.value.code


def test_every_recorder_format_has_its_indexed_length(shared):
    for row in read_rows(shared / "data/formats/index.csv"):
        seconds = len(read_audio(shared / "data/formats" / row["file"])) / RATE
        exact = row["file"].startswith("silence_frames")
        assert seconds == pytest.approx(float(row["duration_s"] or 2.741), abs=0.001 if exact else 0.17), row["file"]


@pytest.mark.parametrize("format", ["flac", "wav"])
def test_16_bit_samples_come_back_exactly(format):
    samples = np.random.default_rng(0).integers(-32768, 32768, 20_001).astype(np.int16)
    assert np.array_equal(soundfile.read(io.BytesIO(encode(samples, format=format)), dtype="int16")[0], samples)
    assert np.array_equal(to_int16(read_audio(encode(samples, format=format))), samples)


def test_an_m4a_named_mp3_with_its_index_at_the_end_is_read_whole(tmp_path):
    write_m4a(path := tmp_path / "call.mp3", SPEECH)
    assert path.read_bytes().index(b"moov") > path.read_bytes().index(b"mdat")
    decoded = read_audio(path)
    assert np.corrcoef(decoded[: len(SPEECH)], SPEECH)[0, 1] > 0.95


@pytest.mark.parametrize("suffix", ["wav", "flac", "ogg", "mp3", "m4a"])
def test_a_file_cut_short_is_refused(tmp_path, suffix):
    (write_m4a if suffix == "m4a" else write_audio)(path := tmp_path / f"call.{suffix}", SPEECH)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    assert fault(path) == "audio-truncated"


@pytest.mark.parametrize("length", [b"\xff\xff\xff\xff", b"\0\0\0\0"])
def test_a_streamed_wav_has_its_decoded_length(length):
    data = encode(SPEECH, format="wav")
    assert len(read_audio(data[:4] + length + data[8:40] + length + data[44:])) == len(SPEECH)


def test_floats_above_one_clip_and_nan_is_refused(tmp_path):
    write_audio(path := tmp_path / "a.wav", np.array([1.5, -1.5, 0.5]), subtype="FLOAT")
    assert to_int16(read_audio(path)).tolist() == [32767, -32768, 16384]
    for sample in (np.nan, 30_000.0):
        write_audio(path, np.array([sample, 0.5]), subtype="FLOAT")
        assert fault(path) == "audio-unreadable"


def test_only_regular_audio_files_are_opened(tmp_path):
    write_audio(tmp_path / "a.wav", SPEECH)
    for text in ("", "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\na.wav\n", "ffconcat version 1.0\nfile a.wav\n"):
        (tmp_path / "list.m3u8").write_text(text)
        assert fault(tmp_path / "list.m3u8") == "audio-unreadable"
    os.mkfifo(tmp_path / "pipe.wav")
    assert fault(tmp_path / "pipe.wav") == "audio-missing"


def test_audio_past_the_limit_is_refused():
    assert fault(encode(SPEECH), limit_s=2) == "too-large"


def test_a_dead_or_inverted_channel_does_not_change_the_level():
    speech = to_int16(SPEECH)
    for pair, channel in (([0 * speech, speech], 1), ([speech, -speech], 0), ([speech, speech], 0)):
        samples, choice = mix_down(np.column_stack(pair))
        assert (choice, samples.tolist()) == (str(channel), speech.tolist())


def test_measurements_of_a_known_tone():
    tone = 0.5 * np.sin(2 * np.pi * 3000 * np.arange(RATE) / RATE) * np.minimum(np.hanning(RATE) * 400, 1)
    found = measure(to_int16(np.pad(tone, (4000, 12_000))), RATE)
    assert found["level_dbfs"] == pytest.approx(-12.04, abs=0.2)
    assert (found["leading_silence_s"], found["trailing_silence_s"]) == pytest.approx((0.25, 0.75), abs=0.011)
    assert 3000 <= found["bandwidth_hz"] <= 3300
