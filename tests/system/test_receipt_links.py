"""Every decision comes with a link, and the regulator need not be up for that."""

import signal
from concurrent.futures import ThreadPoolExecutor, as_completed

import blindfair as bf
from blindfair import pages
from blindfair.receipt.link import read_link, receipt_in
from blindfair_services.challenges.repeats import AT_ONCE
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


def test_the_printable_page_names_the_lender_and_can_be_handed_in(world):
    cohort = world.cohort(people(100))
    world.modeler.certify(cohort.name, cohort.fair)
    made = world.modeler.decide("A-1", cohort.features(0), decision=cohort.name, prove=False)
    remarked = made.receipt.model_copy(update={"remarks": {"skill": r"spelled 'C\xf4te'"}})
    assert "xf4" not in pages.to_html(remarked)
    page = pages.to_html(made.receipt)
    assert "Demo modeler" in page and "`" not in page
    for form in page, f"\ufeff{made.link}\r\n", made.receipt_json:
        assert bf.Receipt.from_json(receipt_in(form.encode())) == made.receipt


def test_one_receipt_cannot_take_all_of_a_slow_modelers_challenges(world):
    cohort = world.cohort(people(100))
    world.modeler.certify(cohort.name, cohort.fair)
    repeated, other = (
        world.modeler.decide(subject, cohort.features(0), decision=cohort.name, prove=prove).receipt
        for subject, prove in [("A-1", False), ("A-2", True)]
    )
    public = bf.Registry(world.public_address, world.regulator.root)
    with ThreadPoolExecutor(AT_ONCE + 1) as pool:
        world.processes["modeler"].send_signal(signal.SIGSTOP)
        try:
            calls = [pool.submit(public.challenge, repeated) for _ in range(AT_ONCE + 1)]
            assert "being checked already" in str(next(as_completed(calls)).exception())
            assert public.challenge(other).outcome.result == "matches"
        finally:
            world.processes["modeler"].send_signal(signal.SIGCONT)
    assert public.challenge(repeated).outcome.result == "matches"
