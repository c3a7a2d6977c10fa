"""What a call does besides coding: bandwidth, lost packets and the jitter buffer."""

import numpy as np

from .dsp import TINY, at_rate, fit

PACKET_S = 0.02
PITCH_PERIOD_S = (0.0025, 0.015)


def bandwidth(samples: np.ndarray, rate: int, *, rate_hz: float) -> np.ndarray:
    return at_rate(samples, rate, round(rate_hz), lambda narrow: narrow) if rate_hz < rate else samples


def packet_loss(samples: np.ndarray, rate: int, *, loss_rate: float, burst_packets: float, seed: int) -> np.ndarray:
    """Gilbert's two-state model, begun in its steady state so that short clips lose their share too."""
    size = round(PACKET_S * rate)
    loss_after = {True: 1 - 1 / burst_packets, False: loss_rate / (1 - loss_rate) / burst_packets}
    masked, chance = samples.copy(), loss_rate
    for packet, luck in enumerate(np.random.default_rng(seed).random(-(-len(samples) // size)).tolist()):
        if lost := luck < chance:
            masked[packet * size : (packet + 1) * size] = 0
        chance = loss_after[lost]
    return masked


def jitter(samples: np.ndarray, rate: int, *, stall_s: float, speed_up: float, seed: int) -> np.ndarray:
    """Stall once, then drop pitch periods until back on time. The stall is shortened if the clip is too short."""
    shortest, longest = (round(period * rate) for period in PITCH_PERIOD_S)
    room = len(samples) - 6 * longest
    cost = 1 + 1 / speed_up  # Samples of input that it takes to win one back.
    behind = min(round(stall_s * rate), int(room / cost))
    if behind < longest:
        return samples
    at = longest + int(np.random.default_rng(seed).integers(room - int(behind * cost) + 1))
    fade = np.linspace(1, 0, shortest, dtype=np.float32)
    pieces = [samples[:at], fit(samples[at : at + shortest] * fade, behind)]
    resumed = samples.copy()
    resumed[at : at + shortest] *= fade[::-1]
    while behind:
        dropped = min(_pitch_period(resumed[at : at + 2 * longest], shortest, longest), behind)
        kept = round(dropped / speed_up)
        piece = resumed[at + dropped : at + dropped + kept].copy()
        piece[:dropped] += (resumed[at : at + dropped] - piece[:dropped]) * np.linspace(1, 0, dropped, dtype=np.float32)
        pieces.append(piece)
        at, behind = at + dropped + kept, behind - dropped
    return fit(np.concatenate([*pieces, resumed[at:]]), len(samples))


def _pitch_period(samples: np.ndarray, shortest: int, longest: int) -> int:
    later = np.lib.stride_tricks.sliding_window_view(fit(samples, 2 * longest)[shortest:], longest)
    return shortest + int(np.argmax(later @ fit(samples, longest) / (np.linalg.norm(later, axis=1) + TINY)))
