"""Proposing and reading terms in another language, by command."""

import json
from pathlib import Path


def test_terms_are_proposed_and_read_in_another_language(world, blindfair):
    def regulator(words):
        return blindfair(f"{words} --home", world.home("regulator"))

    labels = {"F": "Femme", "M": "Homme"}
    french = {"language": "fr", "notice": "Un essai.", "questions": {"sex": {"text": "Sexe ?"}}}
    Path("fr.json").write_text(json.dumps(french), "utf-8-sig")
    Path("asked.json").write_text(json.dumps({"sex": {"help": "As you see it."}}))
    propose = (
        "cohort propose in-french --attribute sex=F,M --notice Hello --contact dpo@a.example "
        "--questions asked.json --translation fr.json"
    )
    regulator(propose).refused(2, "needs labels for 'F', 'M'")
    french["questions"]["sex"]["labels"] = labels
    french["sentences"] = blindfair("page wording --notice").json | {"noise": "Du bruit."}
    Path("fr.json").write_text(json.dumps(french), "utf-16")
    assert regulator(propose).code == 0

    shown = blindfair("cohort show in-french --language fr --home", world.home("modeler")).out
    assert all(words in shown for words in ("en, fr", "| Un essai.", "Du bruit.", "F: “Femme”"))
    world.modeler.accept("in-french")
    (invitation,) = world.regulator.invite("in-french", ["A-1"])
    english = blindfair("notice", invitation.link).out
    assert all(words in english for words in ("As you see it.", "dpo@a.example", "- sex: F, M"))
    assert "Demo modeler no puede ver" in blindfair("notice --language es", invitation.link).out
