"""Links as mail filters leave them."""

import pytest

import blindfair as bf
from blindfair_services.cli import people as commands


def test_an_altered_link_opens_and_is_not_logged(world, phone):
    _, (invitation,) = world.open(["A-1"])
    page, fragment = invitation.link.split("#")
    for link in (
        f"{page}%23{fragment}",
        f"{page}%2523{fragment}.?utm_source=x",
        f"{page}?utm_source=x%23{fragment}",
        f"{page}#{fragment}).",
    ):
        phone.open(link)
        assert phone.page.url == page
        assert commands.user_of(link).status().state == "invited"
    with pytest.raises(bf.InputError, match="no whole link") as refused:
        commands.user_of(f"%23{fragment}")
    assert fragment not in str(refused.value)
    assert fragment not in world.log("regulator").read_text()
    assert fragment.encode() not in world.stored_bytes("regulator")
