"""Each operation's effect, measured on its output."""

import ctypes.util
import gc
import os
import shutil
import subprocess

import numpy as np
import pytest
import soundfile
from scipy.signal import chirp, correlate, welch

import realcomm_data as rc
from realcomm_data.audio.decode import read_audio
from realcomm_data.augment.codecs import CODECS
from realcomm_data.augment.plans import OPERATIONS
from realcomm_data.demo.voices import speak

RATE = 16_000
WHITE = np.random.default_rng(0).normal(0, 0.1, 4 * RATE).astype(np.float32)
TONE = (0.5 * np.sin(2 * np.pi * 500 * np.arange(RATE) / RATE)).astype(np.float32)
AUGMENT = rc.Augment()
SETTINGS = {
    "reverb": {"rt60_s": 0.4, "direct_db": 5, "seed": 1},
    "noise": {"snr_db": 10, "slope_db_per_octave": -3, "flutter_db": 4, "seed": 1},
    "response": {"low_hz": 300, "high_hz": 5000, "ripple_db": 3, "seed": 1},
    "equaliser": {"depth_db": 8, "seed": 1},
    "capture_noise": {"snr_db": 30, "seed": 1},
    "suppression": {"level": 2},
    "gate": {"threshold_db": -30, "depth_db": 20},
    "level": {"gain_db": -6},
    "gain_control": {"max_gain_db": 12},
    "nonlinearity": {"drive": 2},
    "compression": {"threshold_db": -20, "ratio": 4},
    "quantisation": {"bits": 8},
    "bandwidth": {"rate_hz": 8000},
    "packet_loss": {"loss_rate": 0.1, "burst_packets": 3, "seed": 1},
    "jitter": {"stall_s": 0.06, "speed_up": 0.3, "seed": 1},
    "mp3": {"kbps": 24},
    "aac": {"kbps": 32},
    "vorbis": {"quality": 0.2},
    "opus": {"kbps": 16, "complexity": 3},
    "g722": {},
    "g726": {"kbps": 32},
    "g711_mulaw": {},
    "g711_alaw": {},
    "gsm": {},
    "amr_nb": {"kbps": 12.2},
    "amr_wb": {"kbps": 12.65},
}


def cases(*names):
    """AMR needs system libraries, which CI must have."""
    absent = not os.environ.get("CI") and not ctypes.util.find_library("vo-amrwbenc")
    marks = [pytest.mark.extended, pytest.mark.skipif(absent, reason="needs the AMR libraries")]
    return pytest.mark.parametrize("name", [pytest.param(n, marks=marks if "amr" in n else []) for n in names])


def run(name, samples, rate=RATE, **changes):
    step = {"operation": "codec", "name": name} if name in CODECS else {"operation": name}
    return AUGMENT.apply({"steps": [step | SETTINGS[name] | changes]}, samples, rate)


def db(samples):
    return 10 * np.log10(np.mean(np.square(samples, dtype=float)) + 1e-30)


def lag(later, earlier):
    return int(correlate(later, earlier).argmax()) - len(earlier) + 1


def gains_db(output, source=WHITE):
    hz, power = welch(output, RATE, nperseg=512)
    return hz, 10 * np.log10(power / welch(source, RATE, nperseg=512)[1] + 1e-30)


def test_every_operation_and_codec_is_covered():
    assert set(SETTINGS) == set(OPERATIONS) - {"codec"} | set(CODECS)


@cases(*SETTINGS)
@pytest.mark.parametrize("rate", [8_000, 16_000, 44_100])
def test_a_loud_chirp_keeps_its_length_and_timing(name, rate):
    loud = (1.2 * chirp(np.arange(rate + 1) / rate, 200, 1, 3400)).astype(np.float32)
    before = loud.copy()
    output = run(name, loud, rate)
    assert (output.shape, output.dtype) == (loud.shape, np.float32)
    assert np.abs(output).max() <= 1.2001
    assert abs(lag(output, loud)) < rate / 1000
    assert np.array_equal(loud, before)
    assert not np.shares_memory(output, loud)
    assert np.array_equal(output, run(name, loud, rate))


@cases(*SETTINGS)
def test_silence_and_tiny_clips(name):
    for clip in (np.zeros(RATE // 2, np.float32), WHITE[:10], WHITE[:1], WHITE[:0], TONE * 1e-30):
        output = run(name, clip)
        assert output.shape == clip.shape
        assert np.isfinite(output).all()
    assert db(run(name, np.zeros(RATE // 2, np.float32))) < -50


@pytest.mark.parametrize("rt60_s", [0.2, 0.7])
def test_reverb_has_its_decay_time_and_direct_ratio(rt60_s):
    response = run("reverb", np.eye(1, RATE, dtype=np.float32)[0], rt60_s=rt60_s)
    remaining = np.cumsum(response[:0:-1].astype(float) ** 2)[::-1]  # Schroeder's integral of the tail.
    t30 = np.argmax(remaining < remaining[0] * 10**-3.5) - np.argmax(remaining < remaining[0] * 10**-0.5)
    assert 2 * t30 / RATE == pytest.approx(rt60_s, rel=0.07)
    assert 10 * np.log10(response[0] ** 2 / remaining[0]) == pytest.approx(5, abs=0.01)


@pytest.mark.parametrize("name", ["noise", "capture_noise"])
@pytest.mark.parametrize("snr_db", [5, 40])
def test_noise_has_its_snr(name, snr_db):
    assert db(WHITE) - db(run(name, WHITE, snr_db=snr_db) - WHITE) == pytest.approx(snr_db, abs=0.01)


@pytest.mark.parametrize("slope", [0, -3, -6])
def test_noise_has_its_colour(slope):
    hz, power = welch(run("noise", WHITE, slope_db_per_octave=slope) - WHITE, RATE, nperseg=512)
    assert np.polyfit(np.log2(hz[8:-1]), 10 * np.log10(power[8:-1]), 1)[0] == pytest.approx(slope, abs=0.2)


def test_noise_flutters():
    def swing(flutter_db):
        added = run("noise", WHITE, flutter_db=flutter_db, slope_db_per_octave=0) - WHITE
        return np.ptp([db(frame) for frame in added.reshape(-1, 1600)])

    assert swing(0) < 1.5
    assert 6 < swing(6) < 13


def test_a_device_response_has_its_corners():
    hz, gains = gains_db(run("response", WHITE, ripple_db=0))
    assert np.interp([300, 5000], hz, gains) - np.interp(1500, hz, gains) == pytest.approx([-3, -3], abs=0.5)


def test_the_equaliser_is_smooth_and_reaches_its_depth():
    _, gains = gains_db(run("equaliser", WHITE))
    assert 8 < np.ptp(gains) < 16.5
    assert np.abs(np.diff(gains[2:])).max() < 1


@pytest.mark.parametrize("rate_hz", [8_000, 12_000])
def test_bandwidth_cuts_at_half_the_rate(rate_hz):
    hz, gains = gains_db(run("bandwidth", WHITE, rate_hz=rate_hz))
    assert np.abs(gains[hz < 0.45 * rate_hz]).max() < 0.5
    assert gains[hz > 0.52 * rate_hz].max() < -50


def test_the_suppressor_takes_out_noise_and_keeps_speech():
    speech = np.concatenate([np.zeros(2 * RATE, np.float32), speak("suppressor", 2.0)])
    noisy = speech + WHITE / 20
    pause, talk = slice(RATE, 2 * RATE), slice(2 * RATE, None)
    cuts = [db(noisy[pause]) - db(run("suppression", noisy, level=level)[pause]) for level in range(4)]
    assert cuts == pytest.approx([6, 12, 18, 21], abs=3)
    assert db(run("suppression", noisy)[talk]) == pytest.approx(db(speech[talk]), abs=2)


def test_gain_control_raises_quiet_speech_up_to_its_limit():
    quiet = speak("quiet", 8.0) / 20
    gains = [db(run("gain_control", quiet, max_gain_db=most)[-RATE:]) - db(quiet[-RATE:]) for most in (6, 12)]
    assert gains == pytest.approx([6, 12], abs=1)


def test_level_gate_and_compression():
    def change(name, quiet_db):
        steps = np.concatenate([TONE, TONE * 10 ** (quiet_db / 20)])
        output = run(name, steps)
        return db(output[-2000:]) - db(output[2000:4000])

    assert db(run("level", TONE)) - db(TONE) == pytest.approx(-6, abs=0.001)
    assert change("gate", -20) == pytest.approx(-20, abs=0.1)
    assert change("gate", -40) == pytest.approx(-60, abs=0.1)
    assert change("compression", -16) == pytest.approx(-4, abs=0.1)
    assert change("compression", -30) == pytest.approx(-15, abs=0.1)


def test_a_gain_past_full_scale_is_turned_down_and_not_clipped():
    assert run("level", TONE, gain_db=20) == pytest.approx(2 * TONE, abs=1e-6)


def test_nonlinearity_adds_the_third_harmonic_of_tanh():
    spectrum = np.abs(np.fft.rfft(run("nonlinearity", TONE, drive=0.2)))
    assert spectrum[1500] / spectrum[500] == pytest.approx(0.2**2 / 12, rel=0.03)


def test_quantisation_leaves_its_levels():
    assert len(np.unique(run("quantisation", np.linspace(-0.01, 0.01, RATE), bits=6))) == 63


@pytest.mark.parametrize(("loss_rate", "burst"), [(0.02, 1), (0.1, 3), (0.5, 5)])
def test_packet_loss_has_its_rate_and_bursts(loss_rate, burst):
    packets = run("packet_loss", np.ones(160 * 30_000, np.float32), 8000, loss_rate=loss_rate, burst_packets=burst)
    lost = 1 - packets.reshape(-1, 160).mean(axis=1)
    assert np.isin(lost, (0, 1), invert=True).sum() <= 4  # Five pieces fade into each other.
    assert lost.mean() == pytest.approx(loss_rate, rel=0.12)
    assert lost.sum() / (np.diff(lost) > 0).sum() == pytest.approx(burst, rel=0.1)


def test_a_codec_leaves_no_audio_for_a_collector_that_seldom_runs():
    gc.collect()
    gc.disable()
    try:
        rc.Augment().apply({"steps": [{"operation": "codec", "name": "g722"}]}, WHITE, RATE)
        assert not [item for item in gc.get_objects() if type(item).__module__ == "av.filter.graph"]
    finally:
        gc.enable()


@pytest.mark.parametrize("seed", range(5))
def test_jitter_stalls_and_then_catches_up(seed):
    output = run("jitter", WHITE, stall_s=0.3, speed_up=0.2, seed=seed)
    moved = np.flatnonzero(output != WHITE)
    assert (output == 0).sum() / RATE == pytest.approx(0.3, abs=0.005)
    assert np.ptp(moved) / RATE == pytest.approx(0.3 + 0.3 / 0.2, abs=0.08)
    assert np.array_equal(output[-100:], WHITE[-100:])


@cases(*CODECS)
def test_a_codec_is_lossy_keeps_the_end_and_has_its_band(name):
    speech = speak("codec", 2.0)
    speech = speech[: np.abs(speech[RATE:]).argmax() + RATE + 1]  # Cut off in mid-vowel.
    output = run(name, speech)
    # Magnitudes, since the speech codecs' high-pass filters turn the phase of the low harmonics.
    spectra = [np.abs(np.fft.rfft(each[:RATE].reshape(-1, 400)))[:, :85].ravel() for each in (speech, output)]
    assert np.corrcoef(spectra)[0, 1] > 0.85
    assert db(output - speech) > db(speech) - 45
    assert db(output[-80:]) == pytest.approx(db(speech[-80:]), abs=6)
    hz, gains = gains_db(run(name, WHITE[:RATE]), WHITE[:RATE])
    assert (gains[(hz > 4300) & (hz < 5000)].mean() < -40) == (CODECS[name].rates == (8_000,))


@cases("mp3", "aac", "opus", "g726", "vorbis", "amr_nb", "amr_wb")
def test_more_bits_give_less_error(name):
    ends = {"mp3": (16, 64), "aac": (12, 64), "opus": (6, 64), "g726": (16, 40), "vorbis": (0, 0.9)}
    ends |= {"amr_nb": (4.75, 12.2), "amr_wb": (6.6, 23.85)}
    speech = run("bandwidth", speak("bits", 2.0))

    def error(value):
        output = run(name, speech, **{"quality" if name == "vorbis" else "kbps": value})
        return db(np.diff([np.abs(np.fft.rfft(each.reshape(-1, 400))) for each in (speech, output)], axis=0))

    assert error(ends[name][0]) > error(ends[name][1]) + 2


def test_g711_agrees_with_libsndfile(tmp_path):
    soundfile.write(tmp_path / "mu.wav", TONE, 8000, "ULAW")
    assert run("g711_mulaw", TONE, 8000) == pytest.approx(soundfile.read(tmp_path / "mu.wav")[0], abs=1e-3)


@pytest.mark.extended
@pytest.mark.parametrize(("name", "rate", "options"), [("g722", 16_000, []), ("g726", 8_000, ["-b:a", "32k"])])
def test_codecs_agree_with_an_ffmpeg_process(tmp_path, name, rate, options):
    if not shutil.which("ffmpeg"):
        pytest.skip("needs ffmpeg")
    soundfile.write(tmp_path / "in.wav", np.rint(WHITE * 32768).astype(np.int16), rate)
    subprocess.run(
        ["ffmpeg", "-v", "error", "-i", "in.wav", "-c:a", name, *options, "out.wav"], cwd=tmp_path, check=True
    )
    theirs = read_audio(tmp_path / "out.wav", rate)[CODECS[name].delay :]
    assert np.array_equal(run(name, WHITE, rate)[: len(theirs)], theirs[: len(WHITE)])
