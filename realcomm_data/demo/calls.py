"""RealComm's conditions, with invented denoising switches and calls simulated by RealComm-Aug."""

from collections.abc import Mapping

import numpy as np

from ..audio.decode import RATE, encode
from ..augment.pipeline import Augment
from ..corpus.conditions import Condition
from ..randomness import generator
from ..recipe import Recipe
from ..schema import CONFIGURATIONS

# Which of RealComm's phones have a switch is not published. These give its totals of 44 and 42 conditions.
SWITCHES = {
    "mate70pro": CONFIGURATIONS,
    "iphone": CONFIGURATIONS,
    "samsung": ("ota_handset", "ltm"),
    "oppo": ("ota_handset", "ota_speakerphone"),
    "vivo": ("ota_handset",),
}
ROOMS = {
    "ota_handset": {"rt60_s": [0.2, 0.3], "direct_db": [10, 14], "snr_db": [22, 30]},
    "ota_speakerphone": {"rt60_s": [0.3, 0.45], "direct_db": [4, 8], "snr_db": [15, 22]},
}
# Between two of these phones a call is wideband.
WIDEBAND_PHONES = {"mate70pro", "iphone", "samsung"}
LEAD_IN_S = (0.1, 0.35)
TAIL_S = 0.1


def call_path(condition: Condition, source_id: str) -> str:
    return f"calls/{condition.name}/{source_id}.flac"


def simulate(task: tuple[Condition, Mapping[str, np.ndarray]]) -> dict[str, bytes]:
    """The files of one condition. Denoising off and on differ in the suppressor alone."""
    condition, sources = task
    augment, files = Augment(_recipe(condition)), {}
    for source_id, samples in sources.items():
        key = f"{source_id} {condition.caller} {condition.receiver} {condition.configuration}"
        lead_in = round(RATE * generator(key, "lead-in").uniform(*LEAD_IN_S))
        played = np.pad(samples, (lead_in, round(RATE * TAIL_S)))
        files[call_path(condition, source_id)] = encode(augment(played, RATE, key=key))
    return files


def _recipe(condition: Condition) -> Recipe:
    room = ROOMS.get(condition.configuration)
    wideband = {condition.caller, condition.receiver} <= WIDEBAND_PHONES
    codecs = {"opus": 1, "g722": 2} if wideband else {"gsm": 1, "g726": 1, "g711_alaw": 2}
    recipe: Recipe = {
        "scenarios": {"unchanged": 0, "environment": 0, "device": 0, "file": 0, "call": 1},
        "through": {"call": {"environment": int(bool(room))}},
        "device": {
            "response": {"p": int(bool(room)), "low_hz": [80, 200]},
            "capture_noise": {"p": 1, "snr_db": [40, 50]},
            "suppression": {"p": int(condition.denoising == "on"), "level": 2},
            "level": {"p": 1, "gain_db": [-9, 0]},
            **{name: {"p": 0} for name in ("gate", "gain_control", "quantisation")},
        },
        "call": {"bandwidth": {"p": 0}, "packet_loss": {"loss_rate": [0.005, 0.03]}},
        "call_codecs": {
            name: {"weight": codecs.get(name, 0)} for name in ("opus", "g722", "g726", "g711_mulaw", "g711_alaw", "gsm")
        },
    }
    if room:
        reverb = {"p": 1, "rt60_s": room["rt60_s"], "direct_db": room["direct_db"]}
        recipe["environment"] = {"reverb": reverb, "noise": {"p": 1, "snr_db": room["snr_db"]}}
    return recipe
