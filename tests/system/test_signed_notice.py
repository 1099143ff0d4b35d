"""Both parties sign the whole notice, and clients show those very words."""

import json

import blindfair as bf
from blindfair.people.link import Link
from blindfair.people.web_connection import WebConnection
from tests.system.world import SEX


def test_the_daemon_explains_the_terms_that_it_signs(world):
    calm = bf.Terms(name="changed-later", notice="A test.", attributes=[SEX], purposes=["audit"])
    world.regulator.propose(calm.model_copy(update={"privacy": bf.Privacy(epsilon=50)}))
    world.modeler.accept(calm.name)
    (invitation,) = world.regulator.invite(calm.name, ["A-1"])
    user = bf.User(invitation.link)
    user.submit({"sex": "Male"})
    assert "EXACT" in user.notice and user.status().notice_version != calm.notice_version
    briefing = WebConnection(Link.parse(invitation.link).cohort_address).briefing
    signed = json.loads(briefing.signed_cohort)["proposal"]["terms"]["explanation"]
    assert all(fact["text"] in user.notice for fact in signed["facts"])
