"""Call conditions: a route, a configuration and a denoising state."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..schema import CONFIGURATIONS


class Condition(NamedTuple):
    caller: str
    receiver: str
    configuration: str
    denoising: str

    @property
    def name(self) -> str:
        return f"{self.caller}_to_{self.receiver}-{self.configuration}-{self.denoising}"

    @property
    def cells(self) -> dict[str, str]:
        """The condition as a calls table has it."""
        injection, _, mode = self.configuration.partition("_")
        route = f"{self.caller}->{self.receiver}"
        return {"route": route, "injection": injection, "mode": mode, "denoising": self.denoising}


def ring_routes(ring: Sequence[str]) -> list[tuple[str, str]]:
    """Neighbours call each other both ways."""
    edges = zip(ring, [*ring[1:], *ring[:1]], strict=True)
    return list(dict.fromkeys(route for a, b in edges if a != b for route in ((a, b), (b, a))))


def ring_conditions(ring: Sequence[str], switches: Mapping[str, Sequence[str]]) -> list[Condition]:
    return [
        Condition(caller, receiver, configuration, denoising)
        for caller, receiver in ring_routes(ring)
        for configuration in CONFIGURATIONS
        for denoising in (("off", "on") if configuration in switches[caller] else ("not_available",))
    ]
