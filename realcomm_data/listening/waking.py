"""Starting the workers early, so that they import their libraries while the command imports its own."""


def wake_workers(jobs: int | None, scheduler: str | None = None) -> None:
    from ..parallel import Workers

    if not scheduler:
        Workers(jobs).prepare(_load_compiled_code)


def _load_compiled_code() -> None:
    import numpy as np

    from .library import pack

    pack(np.arange(800, dtype=np.int16), 16_000)
