"""Adding, listing, moving and removing the regulator's modelers."""

from pathlib import Path
from typing import Annotated

from typer import Argument

import blindfair as bf
from blindfair import cells
from blindfair_services.cli.common import Address, HomeOption, Json, columns, group, show

app = group("")
modelers = group("Regulator: add, list, move or remove modelers.")
app.add_typer(modelers, name="modeler")

Key = Annotated[str, Argument(help="The modeler's key, such as first-bank.")]
HostPort = Annotated[str, Argument(metavar="HOST:PORT", help="Where its daemon listens.")]


@modelers.command()
def add(
    key: Key,
    root: Annotated[Path, Argument(help="Its modeler.pem.")],
    host_port: HostPort,
    home: HomeOption,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Serve a modeler from now on. Compare the fingerprint with its operator first."""
    regulator = bf.Regulator(home, address)
    added = regulator.add_modeler(key, root, host_port)
    lines = [f"Added {added.name} as {key}: {added.fingerprint}"]
    lines += [
        f"The modeler {other.key} has the same name, which is what certificates and people see."
        for other in regulator.modelers()
        if other.key != key and cells.key(other.name) == cells.key(added.name)
    ]
    show(as_json, added, *lines)


@modelers.command("list")
def list_modelers(home: HomeOption, address: Address = None, as_json: Json = False) -> None:
    """Every modeler, also those that were removed."""
    found = bf.Regulator(home, address).modelers()
    rows = [
        (one.key, one.name, "removed" if one.removed else one.address, one.fingerprint)
        for one in found
    ]
    show(as_json, found, *columns(["modeler", "name", "address", "fingerprint"], rows))


@modelers.command()
def move(
    key: Key, host_port: HostPort, home: HomeOption, address: Address = None, as_json: Json = False
) -> None:
    """Reach a modeler at another address. A job that is running goes on."""
    moved = bf.Regulator(home, address).move_modeler(key, host_port)
    show(as_json, moved, f"{key} is now reached at {moved.address}.")


@modelers.command()
def remove(key: Key, home: HomeOption, address: Address = None, as_json: Json = False) -> None:
    """Stop serving a modeler. Its certificates still verify, and its people can still withdraw."""
    removed = bf.Regulator(home, address).remove_modeler(key)
    show(as_json, removed, f"Removed {key}. Its certificates stay in force unless you revoke them.")
