"""Two-party building blocks: oblivious transfer, garbled circuits and keyed products."""

import importlib


def warm_up() -> None:
    """Compile the kernels, or load them from the cache, so that no job has to."""
    for module in ("garbling", "packing"):
        importlib.import_module(f"{__name__}.{module}")
