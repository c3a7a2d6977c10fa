"""Progress bars on standard error. TQDM_DISABLE=1 turns them off."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(description: str, total: float | None, unit: str = "clip", items: Iterable[Any] | None = None) -> tqdm:
    """A live bar on a terminal; in a log, a line now and then once the work has proved long."""
    pace = {"delay": 0.5} if sys.stderr.isatty() else {"delay": 20, "mininterval": 20}
    return tqdm(items, description, total, unit=unit, leave=False, dynamic_ncols=True, **pace)
