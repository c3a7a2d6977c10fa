import io

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from realcomm_data.audio.decode import encode
from realcomm_data.audio.flac.read import decode_start


def signal(kind, length, seed):
    """Between them, these make libFLAC use every predictor, constant and verbatim blocks, and wasted bits."""
    random = np.random.default_rng(seed)
    noise, time = random.normal(size=length), np.arange(length)
    made = {
        "constant": np.full(length, random.integers(-32768, 32768)),
        "full scale": random.integers(-32768, 32768, length),
        "hiss": noise * 10 ** random.uniform(-1, 3.5),
        "walk": np.cumsum(noise * 50),
        "tone": 30_000 * np.sin(time * 10 ** random.uniform(-2.5, 0)),
        "clicks": (random.random(length) < 0.002) * 30_000 + noise,
        "coarse": np.rint(noise * 20) * 256,
    }
    return made[kind].clip(-32768, 32767).astype(np.int16)


KINDS = st.sampled_from(["constant", "full scale", "hiss", "walk", "tone", "clicks", "coarse"])
LENGTHS = st.integers(1, 5000) | st.sampled_from([192, 256, 576, 1152, 1153, 4096, 160_000])


@settings(max_examples=300)
@given(KINDS, LENGTHS, st.integers(0, 999), st.sampled_from([8000, 16_000, 22_050, 11_025, 12_000]), st.floats(0, 1))
def test_it_agrees_with_libflac_both_ways(kind, length, seed, rate, share):
    samples = signal(kind, length, seed)
    decoded, decoded_rate = soundfile.read(io.BytesIO(encode(samples, rate)), dtype="int16")
    assert (decoded_rate, decoded.tobytes()) == (rate, samples.tobytes())
    soundfile.write(theirs := io.BytesIO(), samples, rate, format="flac", compression_level=0)
    for file in (theirs.getvalue(), encode(samples, rate)):
        for count in (length, int(length * share)):
            assert np.array_equal(decode_start(file, count), samples[:count])
        assert decode_start(file, length + 1) is None


def test_ffmpeg_reads_a_file_whose_frame_numbers_take_three_bytes():
    samples = np.resize(signal("walk", 50_001, 0), 4096 * 2050 + 1)
    with av.open(io.BytesIO(encode(samples))) as file:
        file.streams.audio[0].codec_context.options = {"err_detect": "crccheck+explode"}
        frames = list(file.decode())
    assert [frame.pts for frame in frames] == list(range(0, len(samples), 4096))
    assert np.array_equal(np.concatenate([frame.to_ndarray()[0] for frame in frames]), samples)


def test_damage_is_declined_and_never_misread():
    samples = np.concatenate([signal(kind, 1152, 0) for kind in ("tone", "clicks", "constant", "coarse")])
    file = encode(samples)
    for position in range(len(file)):
        assert decode_start(file[:position], len(samples)) is None
        damaged = bytearray(file)
        damaged[position] ^= 1 << position % 8
        decoded = decode_start(bytes(damaged), len(samples))
        # The stream's header has no checksum, and little of it is needed.
        assert decoded is None or (position < file.index(b"\xff\xf8", 42) and np.array_equal(decoded, samples))


@pytest.mark.parametrize(("channels", "subtype", "level"), [(2, "PCM_16", 0), (1, "PCM_24", 0), (1, "PCM_16", 1)])
def test_other_kinds_of_flac_are_declined(channels, subtype, level):
    file, samples = io.BytesIO(), (signal("tone", 9000, 4) // 2 + signal("walk", 9000, 1) // 9)[:, None]
    soundfile.write(file, samples.repeat(channels, 1), 16_000, subtype, format="flac", compression_level=level)
    assert decode_start(file.getvalue(), 9000) is None
