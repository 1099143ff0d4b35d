import json
import os
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import blindfair as bf
from blindfair.crypto import shares
from blindfair.documents.briefing import Briefing
from blindfair.documents.page_host import MAX_PAGE_URL, check_page_url
from blindfair.people.invitation import CohortAddress, Invitation, parse_invitation
from blindfair.people.link import CohortPage, Link
from blindfair_services.runtime import pki

VECTORS = Path(__file__).parents[1] / "vectors"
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


LINK = Link(CohortPage("https://a.example/", os.urandom(21)), os.urandom(16), TOKEN)


def test_the_longest_link_is_under_160_characters():
    url = check_page_url(f"https://{'a' * (MAX_PAGE_URL - 9)}")
    link = replace(LINK, cohort_address=CohortPage(url, bytes(21)))
    assert len(str(link)) == 159 and parse_invitation(f"{link}\n") == link


def test_a_cut_link_is_refused_and_not_quoted():
    text = str(LINK)
    for length in range(len(text)):
        with pytest.raises(bf.InputError, match=r"cut off|not an invitation") as refused:
            parse_invitation(text[:length])
        assert "a.example" not in str(refused.value)


@pytest.mark.parametrize("form", json.loads((VECTORS / "mailed_urls.json").read_text()))
def test_a_link_survives_what_mail_filters_do(form):
    page, fragment = str(LINK).split("#")
    assert parse_invitation(form.format(page=page, fragment=fragment)) == LINK


def test_a_link_over_plain_http_is_refused():
    with pytest.raises(bf.InputError, match="needs https"):
        parse_invitation(str(LINK).replace("https", "http"))


def test_a_link_to_a_cohort_of_the_first_release_keeps_its_meaning():
    """The page's tests read the same vector."""
    vector = json.loads((VECTORS / "briefing.json").read_text())
    link, briefing = Link.parse(vector["link"]), Briefing.from_json(vector["briefing"])
    briefing.verify(link.cohort_address.digest)
    assert briefing.cohort.version == 1
    assert link.handle == shares.handle(briefing.cohort.proposal.id, vector["subject_id"])
    assert briefing.cohort.proposal.terms.notice_version == vector["notice_version"]


def test_the_page_and_the_daemons_agree_on_which_verdicts_are_exact():
    sex = bf.Attribute(name="sex", categories=("Female", "Male"))
    for vector in json.loads((VECTORS / "exact_verdicts.json").read_text()):
        exact = vector.pop("exact")
        assert bf.Terms(name="a", notice="A.", attributes=[sex], **vector).exact_verdicts == exact
