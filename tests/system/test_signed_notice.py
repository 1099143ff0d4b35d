"""Both parties sign the whole notice, and clients show those very words."""

import json

import pytest

import blindfair as bf
from blindfair.crypto.identity import fingerprint
from blindfair.documents.agreement import Proposal
from blindfair.people.link import Link
from blindfair.people.web_connection import WebConnection
from blindfair.v1 import peer_pb2, peer_pb2_grpc
from blindfair_services.runtime.home import Home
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
    names = {"regulator": "Demo regulator", "modeler": "Demo modeler"}
    assert all(fact["text"].format(**names) in user.notice for fact in signed["facts"])


@pytest.mark.parametrize("version", [1, 3])
def test_the_modeler_accepts_no_large_budget_under_a_calm_notice(world, version):
    calm = bf.Terms(name=f"calm-{version}", notice="A test.", attributes=[SEX])
    changes = {"max_attempts": 1000, "explanation": calm.explanation if version == 3 else None}
    changes["explanations"] = calm.explanations if version == 3 else {}
    regulator, modeler = (Home(world.home(party)) for party in ("regulator", "modeler"))
    proposal = Proposal(
        version=version,
        terms=calm.model_copy(update=changes),
        regulator=fingerprint(regulator.root),
        modeler=fingerprint(modeler.root),
        nonce=bytes(16),
    ).sign(regulator.key("signer").as_signer())
    delivery = peer_pb2.Delivery(proposal_json=proposal.to_json())
    connection = world.connection("regulator", "modeler")
    with connection.call(peer_pb2_grpc.ModelerPeerServiceStub) as peer:
        peer.Deliver(peer_pb2.DeliverRequest(deliveries=[delivery]))
    with pytest.raises(bf.InputError, match="does not say what its terms imply"):
        world.modeler.accept(calm.name)
