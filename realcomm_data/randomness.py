"""Digests and random numbers that depend on names alone, never on row order or worker count."""

import json

import numpy as np
import xxhash


def digest(*parts: object) -> str:
    """32 hex digits for any JSON-like values."""
    return xxhash.xxh3_128_hexdigest(json.dumps(parts, sort_keys=True, default=str).encode())


def generator(*parts: object) -> np.random.Generator:
    """Pass the seed, the row's id and the purpose."""
    return np.random.default_rng(int(digest(*parts), 16))
