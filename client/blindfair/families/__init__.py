"""Model families. A family says what is public, what is committed, how to score, and why.

    public.py     what a certificate shows of a model of any family
    base.py       what each family provides
    linear.py     linear models and scorecards
    ensemble.py   tree ensembles, with forest.py, network.py and plain.py

The families need numpy and the public part does not, so they are imported on first use.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from blindfair.families.base import Family as Family
    from blindfair.families.ensemble import Ensemble as Ensemble
    from blindfair.families.linear import Linear as Linear
else:
    _MODULES = {"Family": "base", "Ensemble": "ensemble", "Linear": "linear"}

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
