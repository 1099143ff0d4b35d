"""Replacing a link and handing off, from the command line."""

from pathlib import Path


def test_a_new_link(world, blindfair):
    name, (old,) = world.open(["a"])
    invite = f"invite {name} --home {world.home('regulator')}"
    Path("people.csv").write_text("id,mail\na,a@example.com\n")
    blindfair(f"{invite} --subject a --withdraw").refused(2, "goes with --new-link")
    blindfair(f"{invite} --table people.csv --email mail --new-link").refused(2, "--out first")
    assert blindfair("submit --answer sex=Male", old.link).code == 0

    new = blindfair(f"{invite} --subject a --link --new-link").out.strip()
    blindfair("withdraw", old.link).refused(3, "replaced")
    assert blindfair(f"{invite} --subject a --link").out.strip() == new
    assert "with another link" in blindfair("status", new).out

    said = blindfair(f"{invite} --table people.csv --out links.csv --new-link --withdraw")
    assert "are withdrawn" in said.err
    newest = Path("links.csv").read_text().split()[-1].split(",")[-1]
    assert blindfair("status", newest).out.startswith("Withdrawn")


def test_a_hand_off(world, blindfair):
    regulator, modeler = (f"--home {world.home(party)}" for party in ("regulator", "modeler"))
    propose = f"cohort propose handed {regulator} --kinds handed --attribute sex=F,M --notice A."
    blindfair(propose, "--return-url", "").refused(2, "return address")
    assert blindfair(propose, "--return-url", "https://lender.example/back").code == 0
    assert "https://lender.example/back" in blindfair(f"cohort show handed {modeler}").out
    blindfair(f"hand-off handed {modeler} --subject a").refused(3, "not open yet")
    blindfair(f"cohort accept handed {modeler}")

    link = blindfair(f"hand-off handed {modeler} --subject a").out.strip()
    own = blindfair("submit --answer sex=F", link).out.split()[-1]
    assert blindfair("status", link).out == "Ticket used.\n"
    blindfair("withdraw", link).refused(3, "only a first answer")
    assert blindfair("withdraw", own).out.startswith("Withdrawn")
