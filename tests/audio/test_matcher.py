import numpy as np
import pytest
from factory import RATE, over_a_line, voice

from realcomm_data.audio.align import align
from realcomm_data.audio.decode import to_int16
from realcomm_data.audio.fingerprint import fingerprint
from realcomm_data.audio.index import Index, index_keys

SOURCE = voice(1, 5)


def match(source, heard):
    return align(fingerprint(to_int16(source), phases=2), fingerprint(to_int16(heard)))


@pytest.mark.parametrize("lag_s", [-0.4, 0.0, 0.013, 0.75])
def test_the_offset_is_found_even_when_the_start_is_cut(lag_s):
    found = match(SOURCE, over_a_line(SOURCE, lead_s=1)[round((1 - lag_s) * RATE) :])
    assert found.start_lag_s() == pytest.approx(lag_s, abs=0.02)
    assert found.score > 0.6 > 0.25 > match(voice(2, 5), over_a_line(SOURCE)).score


def test_a_stall_and_a_catch_up_keep_the_match():
    hurried = SOURCE[2 * RATE : 4 * RATE].reshape(-1, 800)[:, :620].ravel()
    heard = over_a_line(np.concatenate([SOURCE[: 2 * RATE], np.zeros(int(1.1 * RATE)), hurried, SOURCE[4 * RATE :]]))
    found = match(SOURCE, heard)
    assert found.score > 0.5
    assert found.heard_share > 0.95
    assert (found.start_lag_s(), found.end_lag_s()) == pytest.approx((0.2, 0.85), abs=0.04)


@pytest.mark.parametrize("lost", [slice(0, 40_000), slice(20_000, 60_000), slice(40_000, None)])
@pytest.mark.parametrize("muted", [True, False])
def test_half_missing_is_half_heard(lost, muted):
    heard = SOURCE.copy()
    heard[lost] = 0
    assert match(SOURCE, over_a_line(heard if muted else np.delete(heard, lost))).heard_share == pytest.approx(
        0.5, abs=0.12
    )


def test_the_index_puts_the_right_source_and_lag_first():
    sources = [voice(seed) for seed in range(30)]
    index = Index([index_keys(fingerprint(to_int16(source), phases=2)) for source in sources])
    _, source, frame = index.candidates(index_keys(fingerprint(to_int16(over_a_line(sources[17], lead_s=8)))), 3)[0]
    assert (source, frame) == (17, pytest.approx(400, abs=5))
