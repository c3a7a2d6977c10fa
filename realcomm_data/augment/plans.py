"""Plans: drawing one from a recipe, and carrying it out.

A plan is JSON: a scenario, and steps that each name a stage, an operation and all of that operation's arguments.
"""

import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from ..arguments import require_choice
from ..audio.decode import to_float
from ..findings import UsageError, some
from ..randomness import generator
from ..recipe import Recipe, check_recipe
from . import codecs, device, environment, network
from .dsp import peak
from .recipes import CODEC_TABLES, STAGES
from .sounds import Sounds

Plan = dict[str, Any]
Step = dict[str, Any]
Operation = Callable[..., np.ndarray]

PLAN_VERSION = 1
# A chain holds about 17 copies of what it works on, so longer audio is done in pieces of at most this many samples.
PIECE = 2**20
# Each piece starts early, for its reverberation to build up and its suppressor to settle, and fades into the next.
RUN_UP_S, FADE_S = 2, 0.02
# In the order in which a stage runs them.
OPERATIONS: dict[str, Operation] = {
    operation.__name__: operation
    for operation in (
        *(environment.reverb, environment.noise),
        *(device.response, device.equaliser, device.capture_noise, device.suppression, device.gate, device.level),
        *(device.gain_control, device.nonlinearity, device.compression, device.quantisation),
        *(network.bandwidth, codecs.codec, network.packet_loss, network.jitter),
    )
}
# The operations that can draw a file from one of the recipe's folders, and what then runs in their place.
RECORDED: dict[str, tuple[str, Operation]] = {
    "reverb": ("rooms", environment.recorded_response),
    "noise": ("noise", environment.recorded_noise),
    "response": ("devices", environment.recorded_response),
}
# Their seeds draw events in time. The others' draw a room or a device, which all pieces share.
NEVER_REPEATING = ("noise", "capture_noise", "packet_loss", "jitter")


def draw_plan(recipe: Recipe, sounds: Mapping[str, Sounds], token: str) -> Plan:
    """Each operation has random numbers of its own, so changing one in the recipe leaves the others' draws alone."""
    rng = generator(token, "scenario")
    scenario = _weighted(recipe["scenarios"], rng)
    chances = {**recipe["through"].get(scenario, {}), scenario: 1}
    stages = [stage for stage, luck in zip(STAGES, rng.random(4), strict=True) if luck < chances.get(stage, 0)]
    steps = [
        {"stage": stage, "operation": name, **_arguments(recipe, stage, name, sounds, generator(token, stage, name))}
        for stage in stages
        for name in _operations(recipe[stage], generator(token, stage))
    ]
    return {"version": PLAN_VERSION, "scenario": scenario, "steps": steps}


def apply_plan(plan: Plan, samples: np.ndarray, rate: int, sounds: Mapping[str, Sounds]) -> Iterator[np.ndarray]:
    """The result for float32 or int16 samples, in consecutive pieces of equal length."""
    edges = np.linspace(0, len(samples), -(-len(samples) // PIECE) + 1, dtype=int).tolist()
    fade, overhang = round(FADE_S * rate), np.zeros(0, np.float32)
    for number, (start, stop) in enumerate(pairwise(edges)):
        first = max(start - RUN_UP_S * rate, 0)
        piece = samples[first : stop + 4 * fade]
        piece = _apply_steps(plan, to_float(piece) if piece.dtype == np.int16 else piece, rate, sounds, number)
        kept = piece[start - first : stop - first]
        if number:
            kept[:fade] += (overhang - kept[:fade]) * np.linspace(1, 0, fade, dtype=np.float32)
        overhang = piece[stop - first :][:fade]
        yield kept


def _apply_steps(plan: Plan, samples: np.ndarray, rate: int, sounds: Mapping[str, Sounds], piece: int) -> np.ndarray:
    result = samples
    for step in plan["steps"]:
        operation, arguments = _operation(step), _given(step)
        if step["operation"] in NEVER_REPEATING:
            arguments["seed"] += piece
        if "file" in arguments:
            kind = RECORDED[step["operation"]][0]
            if kind not in sounds:
                raise UsageError(f"the plan uses {step['file']}; pass the folder that holds it as {kind}=")
            arguments["sound"] = sounds[kind].read(arguments.pop("file"), rate)
        result = operation(result, rate, **arguments)
    # Turned down as a whole, since clipping would be a distortion that the plan does not name.
    return result / max(peak(result) / max(peak(samples), 1.0), 1.0)


def check_plan(plan: Any, recipe: Recipe) -> None:
    """Hold a plan that may have been edited to the limits of a recipe."""
    steps = plan.get("steps") if isinstance(plan, Mapping) else None
    if not isinstance(steps, list) or not all(isinstance(step, Mapping) for step in steps):
        raise UsageError("a plan is a dict with a list of steps; get one from Augment.draw or json.load")
    if plan.get("version", PLAN_VERSION) != PLAN_VERSION:
        raise UsageError(f"the plan has version {plan['version']}, and only {PLAN_VERSION} is known; upgrade")
    for number, step in enumerate(steps, 1):
        place, name = f"step {number} of the plan", step.get("operation")
        require_choice(f"the operation in {place}", name, OPERATIONS)
        if name == "codec":
            require_choice(f"the codec in {place}", name := step.get("name"), codecs.CODECS)
        table = next(table for table in (*STAGES, *CODEC_TABLES.values()) if name in recipe[table])
        wanted = {"name", *recipe[table][name]} - {"weight"} if name in codecs.CODECS else _parameters(_operation(step))
        given = _given(step)
        if set(given) != set(wanted) or any(isinstance(value, list | dict) for value in given.values()):
            raise UsageError(f"{place}, {name}, needs one value each for {some(sorted(wanted))}, and nothing else")
        check_recipe(
            {table: {name: {key: given[key] for key in given if key in recipe[table][name]}}}, "augment", place
        )


def _operations(stage: Recipe, rng: np.random.Generator) -> list[str]:
    chances = {name: stage[name]["p"] for name in OPERATIONS if name in stage}
    names = [name for name, chance in chances.items() if rng.random() < chance]
    if "response" in names and "equaliser" in names:
        names.remove("equaliser")
    return names or ([_weighted(chances, rng)] if any(chances.values()) else [])


def _arguments(recipe: Recipe, stage: str, name: str, sounds: Mapping[str, Sounds], rng: np.random.Generator) -> Step:
    if name == "codec":
        table = recipe[CODEC_TABLES[stage]]
        codec = _weighted({codec: settings["weight"] for codec, settings in table.items()}, rng)
        return {"name": codec, **{key: _value(value, rng) for key, value in table[codec].items() if key != "weight"}}
    operation, drawn = OPERATIONS[name], {}
    if name in RECORDED and (folder := sounds.get(RECORDED[name][0])):
        operation, drawn = RECORDED[name][1], {"file": folder.names[rng.integers(len(folder.names))]}
    settings = {**recipe[stage][name], "seed": int(rng.integers(2**32))}
    return drawn | {key: _value(settings[key], rng) for key in _parameters(operation) if key in settings}


def _value(setting: Any, rng: np.random.Generator) -> Any:
    luck = rng.random()
    if isinstance(setting, dict):
        return setting["one_of"][int(luck * len(setting["one_of"]))]
    return round(setting[0] + luck * (setting[1] - setting[0]), 4) if isinstance(setting, list) else setting


def _weighted(weights: Mapping[str, float], rng: np.random.Generator) -> str:
    edges = np.cumsum(list(weights.values()))
    return list(weights)[edges.searchsorted(rng.random() * edges[-1], side="right")]


def _operation(step: Step) -> Operation:
    name = step["operation"]
    return RECORDED[name][1] if "file" in step and name in RECORDED else OPERATIONS[name]


def _given(step: Step) -> Step:
    return {key: value for key, value in step.items() if key not in ("stage", "operation")}


@cache
def _parameters(operation: Operation) -> tuple[str, ...]:
    """As a plan names them: a sound is named by its file."""
    return tuple("file" if name == "sound" else name for name in inspect.getfullargspec(operation).kwonlyargs)
