import importlib

import pytest

from blindfair import InputError
from blindfair_services.training.search.learners import boosting


def test_a_host_without_openmp_is_told_what_to_install(monkeypatch):
    def fail(name):
        raise OSError("libgomp.so.1: cannot open shared object file")

    boosting.check_installed()
    monkeypatch.setattr(importlib, "import_module", fail)
    with pytest.raises(InputError, match="libgomp1"):
        boosting.check_installed()
