"""Every decision comes with a link, and the regulator need not be up for that."""

import blindfair as bf
from blindfair.receipt.link import read_link
from blindfair_services.runtime import settings
from tests.system.world import World, eventually, people


def test_links_need_no_regulator_and_follow_its_address(tmp_path):
    with World(tmp_path) as world:
        cohort = world.cohort(people(100))
        certificate = world.modeler.certify(cohort.name, cohort.fair).certificate
        world.stop("regulator")
        world.stop("modeler")
        world.start("modeler")
        modeler = world.modeler
        eventually(lambda: answers(modeler))
        made = modeler.decide("Zoë", cohort.features(0))
        assert made.link.startswith(f"{world.web_url}receipt#")
        carried = bf.Receipt.from_json(read_link(made.link))
        carried.check_statement(certificate)
        assert carried.features == made.receipt.features
        (row,) = modeler.decide_all(cohort.table[:1], id="id")
        assert row.link == modeler.link(row.receipt)
        (outside,) = modeler.sign_decisions(
            cohort.name, cohort.table[:1], id="id", decision="repaid", system="vendor"
        )
        assert bf.OutsideReceipt.from_json(read_link(modeler.link(outside))) == outside

        path = world.home("regulator") / "settings.toml"
        moved = {"web_url": "https://fair.example/new/"}
        settings.write_values(path, settings.read_values(path) | moved)
        world.revive()
        eventually(lambda: modeler.link(outside).startswith("https://fair.example/new/receipt#"))


def answers(modeler):
    try:
        return modeler.web_address()
    except bf.UnavailableError:
        return None
