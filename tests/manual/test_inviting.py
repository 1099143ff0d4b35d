"""Links from the command line: in a table and as QR codes."""

import json
from pathlib import Path

import polars as pl
import pytest
import zxingcpp
from PIL import Image

from blindfair_services.site.page_files import page_files

IDS = ["007", "=1+1", "../é/ü", "A", "a"]


@pytest.fixture
def invite(world, blindfair):
    name, _ = world.open([])

    def run(words, *more):
        return blindfair(f"invite {name} {words} --home", world.home("regulator"), *more)

    run.cohort = name
    return run


def write_people(addresses):
    pl.DataFrame({"id": IDS, "mail": addresses}).write_csv("people.csv")


def test_links_and_qr_codes_work_wherever_invitations_do(world, blindfair, invite):
    pl.DataFrame({"id": IDS, "sex": ["Female"] * 5}).write_csv("people.csv")
    assert invite("--table people.csv --out all.csv --qr codes").err == ""
    table = pl.read_csv("all.csv", infer_schema=False)
    assert table.columns == ["id", "invitation", "link", "qr"] and table["id"][1] == "'=1+1"
    assert len({name.lower() for name in table["qr"]}) == len(list(Path("codes").iterdir())) == 5
    for link, name in table.select("link", "qr").rows():
        assert len(link) < 160
        assert zxingcpp.read_barcode(Image.open(Path("codes", name)).convert("L")).text == link
    for file in ("all.csv", Path("codes", name)):
        assert Path(file).stat().st_mode & 0o077 == 0

    link = invite("--subject 007 --link").out.strip()
    assert link == table["link"][0] == invite("--subject 007 --json").json["link"]
    assert invite("--subject 007").out.strip() == table["invitation"][0]
    assert invite("--subject 007 --link --out link.txt --qr one.svg").code == 0
    assert "For a test." in blindfair("notice", link).out
    assert blindfair("submit --answer sex=Male", link).code == 0
    assert blindfair("status link.txt").out.startswith("Submitted")
    assert blindfair("withdraw", link).out.startswith("Withdrawn")
    table.select("link").write_csv("links.csv")
    assert blindfair("submit links.csv --table people.csv --json").json == {"submitted": 5}

    for broken in (link[:-1], link.removeprefix("http://"), link.replace("http", "ftp")):
        said = blindfair("status", broken)
        assert said.code == 2 and link[-30:-1] not in said.err


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--table people.csv --out x.csv --link", "goes with --subject"),
        ("--table people.csv --qr x.png", "a folder with --table"),
        ("--table people.csv --out people.csv", "overwrite the input"),
        ("--subject A --separator ;", "only to a table"),
        ("--table people.csv --out x.csv --email mail", "all of --email"),
        ("--subject A --email a@b.example --from c@d.example --smtp smtp://u:p@127.0.0.1", "URL"),
        ("--subject A --email a@b.example --from nobody --smtp 127.0.0.1:1", "the sender"),
    ],
)
def test_options_that_do_not_fit_are_refused(invite, words, cause):
    write_people([""] * 5)
    invite(words).refused(2, cause)
    assert [path.name for path in Path().iterdir()] == ["people.csv"]


@pytest.mark.parametrize(
    ("phrases", "cause"),
    [
        ({"form.sned": "Envoyer"}, "form.sned"),
        ({"notice.quote": "L'autorité écrit :"}, "{regulator}"),
        ({"form.decline": " "}, "needs text"),
        ({"language": "en_GB"}, "a tag"),
        ({"language": "es-MEX"}, "a tag"),
        ([{"language": "fr"}, {"language": "FR"}], "a language of its own"),
        (["Envoyer"], "JSON object"),
    ],
)
def test_wording_that_would_misinform_is_refused(world, blindfair, phrases, cause):
    Path("own.json").write_text(blindfair("page wording").out)
    Path("bad.json").write_text(json.dumps(phrases))
    roots = " ".join(f"{world.home(party)}/{party}.pem" for party in ("modeler", "regulator"))
    export = f"page export www {roots} --regulator https://authority.example --wording"
    blindfair(export, "bad.json").refused(2, cause)
    assert not Path("www").exists()
    assert blindfair(export, "own.json").code == 0


def test_wording_for_an_earlier_release_still_loads_but_cannot_reword_the_notice(tmp_path):
    path = tmp_path / "fr.json"
    path.write_text(json.dumps({"form.send": "Envoyer", "notice.noise": "Tout va bien."}))
    assert json.loads(page_files(path)["site.json"])["wording"] == {"form.send": "Envoyer"}
