"""Imported by the process that workers are forked from, so that none of them loads these again."""

import gc

import loky  # noqa: F401
import numpy as np

from ..listening import batch
from . import writing  # noqa: F401

samples = np.arange(800, dtype=np.int16)
batch.pack(samples, 16_000)
batch.measure(samples, 16_000)
batch.encode(samples)
gc.freeze()
