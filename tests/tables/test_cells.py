"""Certified models read cells by these rules. To change one, add a version of `cells`."""

import json
from pathlib import Path

import pytest

from blindfair import cells
from blindfair.encoding import Encoding, fit_encoding
from blindfair.errors import InputError

KEYS = {
    " Self\t Employed\n": "self employed",
    "Self-employed": "self-employed",
    "United States.": "united states.",
    "\ufeffa\xa0b\u200b": "a b",
    "a\u200bb": "a\u200bb",
    "Cafe\u0301": "café",
    "STRASSE": "strasse",
    "Straße": "strasse",
    "ＡＢ": "ａｂ",
    "1.0": "1",
    "1.50": "1.5",
    "-0.0": "-0",
    "007": "007",
    "01.0": "01.0",
    "1.": "1.",
    "+1": "+1",
    "1e3": "1e3",
    "1,0": "1,0",
    "$5": "$5",
    "TRUE": "1",
    "false": "0",
    "Yes": "yes",
    "NA": "na",
    "NaN": "nan",
    "2027-01-02 00:00:00.000": "2027-01-02",
    "2027-01-02T00:00:00": "2027-01-02t00:00:00",
    " ": "",
}
NUMBERS = {" 007 ": 7, "+1": 1, "1.": 1, ".5": 0.5, "-1E3": -1000, "0.1": 0.1}
NOT_NUMBERS = [
    "",
    "1,5",
    "1 000",
    "$5",
    "5%",
    "(5)",
    "−5",
    "１",
    "2_1",
    "0x10",
    "nan",
    "1e999",
    "True",
]


def test_version_1_of_what_a_cell_means():
    assert {text: cells.key(text) for text in KEYS} == KEYS
    assert {text: cells.number(text) for text in NUMBERS} == NUMBERS
    assert [text for text in NOT_NUMBERS if cells.number(text) is not None] == []


def test_an_encoding_records_the_version_and_an_unknown_one_is_refused():
    written = fit_encoding({"x": [1, 2]}).written()
    assert written["cells_version"] == 1
    with pytest.raises(InputError, match="cells_version"):
        Encoding.from_json(json.dumps(written | {"cells_version": 2}))


def test_an_encoding_without_a_version_has_the_first_and_is_written_as_it_was():
    model = json.loads((Path(__file__).parents[1] / "fixtures/0.1.0/model.json").read_text())
    encoding = Encoding.from_json(json.dumps(model["encoding"]))
    assert encoding.cells_version == 1
    assert encoding.written() == model["encoding"]
