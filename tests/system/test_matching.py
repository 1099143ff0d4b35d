"""The choice of rows, against sets."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.pair import run_pair
from blindfair.errors import CheckFailedError
from blindfair_services.cohorts import matching
from blindfair_services.cohorts.shares import Records

numbers = st.sets(st.integers(0, 40))


def subject(number):
    """Many begin alike."""
    return bytes([200 - number % 5] * 8 + [number] * 8)


def subjects(listed):
    return np.frombuffer(b"".join(map(subject, listed)), np.uint8).reshape(-1, 16)


def records(held, other_fingerprint=()):
    rows = [subject(n) + bytes([n in other_fingerprint] * 16 + [0]) for n in held]
    return Records(np.frombuffer(bytearray().join(sorted(rows)), np.uint8).reshape(-1, 33), 1)


@given(st.lists(st.integers(0, 40), unique=True), numbers, numbers, numbers)
def test_both_parties_get_the_same_people(table, leaders, followers, corrected):
    table, leaders = [41, *table], leaders | {41}
    led, followed = run_pair(
        lambda run: matching.lead(run.channel, subjects(table), records(leaders)),
        lambda run: matching.follow(run.channel, lambda among: records(followers, corrected)),
    )
    listed = set(table) & leaders
    both = sorted(listed & followers - corrected, key=subject)
    assert led.records.subjects[:, -1].tolist() == followed.records.subjects[:, -1].tolist() == both
    assert [table[place] for place in led.places[: len(both)]] == both
    assert {table[place] for place in led.places} == listed
    assert led.missing == followed.missing == len(listed) - len(both)
    assert led.digest == followed.digest


@pytest.mark.parametrize("second", [(), [1]], ids=["alike", "with another fingerprint"])
def test_a_person_cannot_be_listed_twice(second):
    """Under another fingerprint, the second could overwrite what the first was charged."""
    tags = np.concatenate([records([1]).tags, records([1], second).tags])
    with pytest.raises(CheckFailedError):
        run_pair(
            lambda run: run.channel.send("people", tags),
            lambda run: matching.follow(run.channel, lambda among: records([1])),
        )
