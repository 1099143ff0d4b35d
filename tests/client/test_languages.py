"""Terms in several languages count the same categories, and say the same."""

import json
import re
from pathlib import Path

import pytest

import blindfair as bf
from blindfair.documents import languages
from blindfair_services.site.page_files import bundled, page_files

SEX = bf.Attribute(name="sex", categories=("Female", "Male"))
LABELS = {"Female": "Femme", "Male": "Homme"}
TRANSLATED = languages.SHIPPED[1:]
SENTENCES = Path(languages.__file__).with_name("sentences")


def terms(**fields):
    return bf.Terms(name="test", notice="A test.", attributes=[SEX], **fields)


def french(**question):
    return {"language": "fr", "questions": {"sex": {"text": "Sexe ?", "labels": LABELS} | question}}


def city(**overrides):
    return bf.local_law_144("hiring", privacy=bf.Privacy(), **overrides)


def read(path):
    return json.loads(path.read_bytes())


def assert_alike(english, translated):
    def shape(phrases):
        return {name: languages.placeholders(phrase) for name, phrase in phrases.items()}

    assert shape(translated) == shape(english)
    assert all(phrase.strip() for phrase in translated.values())
    # "No" is Spanish too, but no sentence is.
    assert [one for name, one in english.items() if " " in one and translated[name] == one] == []


@pytest.mark.parametrize("language", TRANSLATED)
def test_every_language_has_every_sentence_with_the_same_placeholders(language):
    english, translated = read(SENTENCES / "en.json"), read(SENTENCES / f"{language}.json")
    assert translated.keys() == english.keys()
    for kind in english:
        assert_alike(english[kind], translated[kind])


@pytest.mark.parametrize("language", TRANSLATED)
@pytest.mark.parametrize(
    "fields",
    [
        {"retention_days": 400, "contact": "dpo@authority.example"},
        {"privacy": bf.Privacy(exact=True)},
        {"privacy": bf.Privacy(epsilon=12), "purposes": ["audit"]},
    ],
)
def test_a_translated_notice_has_the_same_warnings_and_figures(language, fields):
    made = terms(**fields)
    english, translated = (made.notice_in(tag).naming("R", "M") for tag in ("en", language))
    *facts, last = translated.facts
    assert last.topic == "translation" and "{" not in str(translated)

    def gist(text):
        return sorted(re.findall(r"\d+(?:\.\d+)?", text))

    for ours, theirs in zip(english.facts, facts, strict=True):
        assert (ours.warning, ours.brief) == (theirs.warning, theirs.brief)
        assert gist(ours.text) == gist(theirs.text) and ours.text != theirs.text
    assert list(map(gist, english.technical)) == list(map(gist, translated.technical))


def test_the_notice_has_what_a_privacy_officer_looks_for():
    given = terms(contact="dpo@authority.example", lawful_basis="Article 6(1)(e) GDPR")
    notice = str(given.notice_in("en").naming("the Authority", "Acme"))
    for expected in (
        "contact: dpo@authority.example",
        "is: Article 6(1)(e) GDPR",
        "Answering is voluntary",
        "Acme cannot see your answers. It does learn that you took part",
        "the Authority holds a record of who took part",
        ". The Authority also sees the network address",
        "it could read your answers",
        "does not reach backups",
    ):
        assert expected in notice
    assert "is your consent" in terms().full_notice
    assert "cannot see" not in terms(privacy=bf.Privacy(exact=True)).full_notice


@pytest.mark.parametrize("tag", ["es-MEX", "en_GB", "", "spanish", "es-", "es\n", "ｅｓ"])
def test_a_tag_that_a_browser_would_refuse_is_refused(tag):
    with pytest.raises(bf.InputError, match="such as es, es-MX"):
        terms(translations=[{"language": tag}])


def test_a_language_is_served_by_its_closest_translation():
    mexican = {"language": "ES-mx", "notice": "Una prueba.", "lawful_basis": "La ley"}
    made = terms(lawful_basis="The law", translations=[mexican, french()])
    assert made.translations[0].language == "es-MX"
    assert made.notice_in("es-AR").text == "Una prueba." and "La ley" in str(made.notice_in("es"))
    assert made.questions_in("fr-CA")["sex"].labels == LABELS
    assert made.notice_in("fr") == made.notice_in("de") == made.notice_in("en")


@pytest.mark.parametrize(
    ("translations", "cause"),
    [
        ([french(labels={"Female": "Femme"})], "needs labels for 'Male'"),
        ([french(labels=LABELS | {"Other": "Autre"})], "have no 'Other'"),
        ([french(labels={"Female": "Femme", "Male": "femme"})], "a label of its own"),
        ([french(labels={"Female": "Male", "Male": "Female"})], "a label of its own"),
        ([french(text=None)], "needs a text"),
        ([french(first={"category": "Male", "text": "Homme ?"})], "no first question"),
        ([{"language": "fr", "questions": {"sexe": {}}}], "have no 'sexe'"),
        ([french(), french()], "each language once"),
        ([{"language": "en"}], "each language once"),
        ([{"language": "fr", "sentences": {"noise": "Du bruit."}}], "lacks the sentences"),
        ([{"language": "fr", "sentences": {"erasure": "Un jour."}}], "{end} in braces"),
        ([{"language": "en-GB", "sentences": {"noise": "All is well."}}], "cannot be reworded"),
    ],
)
def test_a_translation_that_would_miscount_or_misinform_is_refused(translations, cause):
    with pytest.raises(bf.InputError, match=cause):
        terms(translations=translations)


def test_a_regulator_can_translate_the_whole_notice():
    sentences = {name: f"« {one}" for name, one in languages.shipped("notice", "en").items()}
    made = terms(privacy=bf.Privacy(exact=True), translations=[french() | {"sentences": sentences}])
    bf.Terms.from_json(made.to_json()).check_notice()
    facts = made.notice_in("fr").facts
    assert all(fact.text.startswith("«") for fact in facts) and any(one.warning for one in facts)


@pytest.mark.parametrize("language", ["es", "en", "fr"])
@pytest.mark.parametrize("has_english", [True, False])
def test_a_modeler_would_not_sign_a_calmer_translation(language, has_english):
    exact = json.loads(terms(privacy=bf.Privacy(exact=True)).to_json())
    exact["explanations"][language] = json.loads(terms().explanations["es"].to_json())
    if not has_english:
        del exact["explanation"]
    with pytest.raises(bf.InputError, match="does not say what its terms imply"):
        bf.Terms.from_json(json.dumps(exact)).check_notice()


def test_terms_too_large_for_a_phone_are_refused():
    categories = [f"c{place}" for place in range(255)]
    question = {
        "text": "?",
        "labels": {one: one for one in categories},
        "category_help": dict.fromkeys(categories, "x" * 1000),
    }
    translations = [{"language": f"q{one}", "questions": {"a": question}} for one in "abcdefghi"]
    attributes = [{"name": "a", "categories": categories}]
    with pytest.raises(bf.InputError, match="may take 2 MiB"):
        bf.Terms(
            name="a", notice="A.", attributes=attributes, translations=translations
        ).check_new()


def test_the_citys_template_drops_the_translations_of_what_is_reworded():
    assert [one.language for one in city().translations] == list(TRANSLATED)
    own_notice = city(notice="Ours.")
    assert own_notice.notice_in("es").text == "Ours."
    assert own_notice.questions_in("es") == city().questions_in("es") != city().questions
    assert city(attributes=[SEX]).questions_in("es") == {"sex": bf.Question()}
    reviewed = city(translations=[bf.Translation(language="es-MX", notice="Revisado.")])
    assert reviewed.notice_in("es").text == "Revisado."
    spanish = city(language="es")
    assert (spanish.notice, spanish.notice_in("en").text) == (
        city().notice_in("es").text,
        city().notice,
    )


@pytest.mark.parametrize("language", TRANSLATED)
def test_the_page_has_every_phrase_in_every_language_with_the_same_placeholders(language):
    translated = json.loads(page_files(None)[f"wording.{language}.json"])
    assert_alike(json.loads(bundled("wording.json")), translated)
    assert translated["language"] == language
