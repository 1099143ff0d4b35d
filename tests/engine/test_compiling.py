import fcntl
from pathlib import Path

import numba
import numpy as np
import pytest

from blindfair_services.engine.compiling import compile_kernels, compiled


def test_a_kernel_that_another_process_is_at_work_on_comes_last(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    @compiled("u8(u8[::1])")
    def taken(words):
        return words[0]

    @compiled("u8(u8[::1])")
    def free(words):
        return words[1]

    with (
        Path(taken.stats.cache_path, "taken.lock").open("a") as lock,
        numba.core.event.install_recorder("numba:compile") as events,
    ):
        fcntl.flock(lock, fcntl.LOCK_EX)
        compile_kernels(__name__)

    assert [event.data["dispatcher"] for _, event in events.buffer if event.is_end] == [free, taken]
    assert taken(np.array([7, 8], np.uint64)) == 7
    with pytest.raises(TypeError, match="No matching definition"):
        taken(np.array([7, 8], np.uint32))
