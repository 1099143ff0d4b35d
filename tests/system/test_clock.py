"""The tests' own clock."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from blindfair.record import now
from blindfair_services.runtime.clock import moment, stamp
from tests.clock import Clock

ROOT = Path(__file__).parents[2]


def test_dates_and_stamps_advance_and_come_back(tmp_path):
    clock, later = Clock(tmp_path / "clock"), datetime.now(UTC) + timedelta(days=2)
    clock.advance(days=3)
    advanced = now(), moment(stamp())
    clock.leave()
    assert max(now(), moment(stamp())) < later < min(advanced)


def test_shared_daemons_keep_the_real_time(world):
    with pytest.raises(AssertionError, match="own_world"):
        world.advance(days=1)


def test_the_product_reads_the_date_in_one_place():
    reads = re.compile(r"time\.time(_ns)?\(|datetime\.now\(|\.today\(|GetCurrentTime\(")
    files = [*ROOT.glob("client/blindfair/**/*.py"), *ROOT.glob("services/**/*.py")]
    assert [file.name for file in files if reads.search(file.read_text())] == ["record.py"]
