import blindfair as bf
from tests.monitoring.test_spot_checks import REFUSED, Lender


def test_a_person_and_an_examiner_ask_how_someone_was_counted(blindfair, world):
    lender, home = Lender.of(world), world.home("regulator")
    link = lender.invitations[REFUSED].link
    assert blindfair("counted", link).code == 6
    world.regulator.monitor(lender.name)
    asked = blindfair("counted --out answer.json", link)
    assert asked.code == 0 and "as refused" in " ".join(asked.out.split())
    assert bf.SpotCheck.load("answer.json").findings[0].counted == "refused"
    examine = f"counted {lender.name} --subject {lender.ids[REFUSED]} --register"
    assert blindfair(examine, "refused", "--home", home).code == 0
    assert blindfair(examine, "accepted", "--home", home).code == 1
    assert blindfair(examine, "refused").code == blindfair("counted --kind x", link).code == 2
