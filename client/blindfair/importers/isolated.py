"""A saved model in its own library, run apart because a damaged file can crash the process."""

import io
import os
import re
import subprocess
import sys
from typing import Literal

import numpy as np

from blindfair.importers import boosters
from blindfair.importers.forest import Floats

Library = Literal["lightgbm", "xgboost"]
_SECONDS = 300


def probabilities(library: Library, model: bytes, features: Floats, rounds: int) -> Floats:
    """Of class 1, for each row of `features`."""
    rows = io.BytesIO()
    np.save(rows, features)
    return np.frombuffer(_ask([library, str(rounds)], rows.getvalue() + model), np.float64)


def as_json(model: bytes) -> bytes:
    """From XGBoost's binary format."""
    return _ask(["json"], model)


def _ask(arguments: list[str], given: bytes) -> bytes:
    # -P keeps the working folder's files from being imported.
    command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()", *arguments]
    try:
        done = subprocess.run(
            command, input=given, capture_output=True, check=True, timeout=_SECONDS
        )
    except subprocess.SubprocessError as error:
        raise ValueError("the library cannot use the file") from error
    return done.stdout


def serve() -> None:
    with os.fdopen(os.dup(1), "wb") as answer:
        os.dup2(2, 1)  # the libraries print their warnings
        answer.write(_answer(io.BytesIO(sys.stdin.buffer.read()), *sys.argv[1:]))


def _answer(given: io.BytesIO, task: str, rounds: str = "0") -> bytes:
    features = None if task == "json" else np.load(given)
    if task == "lightgbm":
        import lightgbm

        # The sizes are in bytes, and no longer hold once line ends have been changed.
        text = re.sub(r"\ntree_sizes=.*", "", given.read().decode())
        return boosters.probability(lightgbm.Booster(model_str=text), features).tobytes()
    import xgboost

    booster = xgboost.Booster(model_file=bytearray(given.read()))
    if task == "json":
        return bytes(booster.save_raw("json"))
    return boosters.probability(booster, features, int(rounds)).tobytes()
