"""A receipt in a link's fragment."""

import base64
import json
import random
import tracemalloc
import zlib

import pytest

from blindfair.errors import InputError
from blindfair.receipt.link import MAX_LINK, MAX_RECEIPT_BYTES, holds_receipt, make_link, read_link

URL = "https://fair.example/"
RECEIPT = {"subject": "Zoë", "features": {"country": "Côte d’Ivoire"}, "proof": "AAAA"}


def link_of(content):
    packed = base64.urlsafe_b64encode(zlib.compress(content)).decode().rstrip("=")
    return f"{URL}receipt#{packed}1"


@pytest.mark.parametrize("tail", ["", ".", ")", "?utm_source=x", "\n"])
@pytest.mark.parametrize("sign", ["#", "%23"])
def test_a_link_holds_the_receipt_without_its_proof_whatever_mail_adds(sign, tail):
    link = make_link(URL, RECEIPT)
    assert link.startswith(f"{URL}receipt#") and holds_receipt(link)
    assert json.loads(read_link(link.replace("#", sign) + tail)) == RECEIPT | {"proof": None}


def test_a_link_that_is_cut_off_anywhere_is_refused():
    link = make_link(URL, RECEIPT)
    for end in range(len(link)):
        with pytest.raises(InputError, match="no whole receipt"):
            read_link(link[:end])


@pytest.mark.parametrize(
    "value", [random.Random(0).randbytes(MAX_LINK).hex(), "a" * (1 << 20)], ids=len
)
def test_a_receipt_that_is_too_long_gets_the_page_that_takes_a_file(value):
    link = make_link(URL, RECEIPT | {"features": {"essay": value}})
    assert link == f"{URL}receipt" and not holds_receipt(link)


def test_decompression_stops_at_its_bound():
    assert len(read_link(link_of(bytes(MAX_RECEIPT_BYTES)))) == MAX_RECEIPT_BYTES
    inflated = link_of(bytes(5 << 20))
    assert len(inflated) < MAX_LINK
    tracemalloc.start()
    with pytest.raises(InputError, match="more than a receipt"):
        read_link(inflated)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1 << 20
