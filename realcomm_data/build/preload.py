"""Imported by the process that workers are forked from, so that none of them loads these again."""

import gc
import sys

import loky  # noqa: F401
import numpy as np

from ..listening import batch
from . import writing  # noqa: F401

samples = np.arange(800, dtype=np.int16)
# Numba would import SciPy's linear algebra, which no kernel here uses, for a seventh of the start-up.
sys.modules["scipy.linalg"] = None  # type: ignore[assignment]
batch.pack(samples, 16_000)
del sys.modules["scipy.linalg"]
batch.measure(samples, 16_000)
batch.is_silent(samples)
batch.encode(samples)
gc.freeze()
