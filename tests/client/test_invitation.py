import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

import blindfair as bf
from blindfair.people.invitation import CohortAddress, Invitation
from blindfair_services.daemon import pki

TOKEN = os.urandom(16)
ADDRESS = CohortAddress.of(
    os.urandom(16), "regulator.example:7400", pki.make_root("regulator", "R").certificate
)


@given(st.text(min_size=1, max_size=200))
def test_an_invitation_keeps_its_subject_as_typed(subject):
    invitation = Invitation(ADDRESS, subject, TOKEN)
    assert Invitation.parse(f" {invitation}\n") == invitation


@given(st.data())
def test_a_cut_invitation_is_refused_plainly(data):
    text = str(Invitation(ADDRESS, "a", TOKEN))
    with pytest.raises(bf.InputError, match="not an invitation"):
        Invitation.parse(text[: data.draw(st.integers(0, len(text) - 1))])
