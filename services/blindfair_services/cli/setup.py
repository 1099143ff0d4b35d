"""Setting a party up, running its daemon and keeping its keys."""

import importlib
import os
import signal
import sys
import threading
import time
from contextlib import closing
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import blindfair as bf
from blindfair import files
from blindfair.errors import InputError, UnavailableError
from blindfair_services.cli.common import (
    Address,
    HomeOption,
    Json,
    columns,
    given,
    group,
    pairs,
    say,
    show,
)

app = group("")
operators = group("Add, list or remove the credentials that may call this party.")
app.add_typer(operators, name="operator")

OperatorName = Annotated[str, Argument(help="The operator's name.")]


@app.command()
def init(
    party: Annotated[Literal["modeler", "regulator", "coordinator"], Argument(help="Its role.")],
    home: HomeOption,
    name: Annotated[str | None, Option(help="The organisation, as certificates name it.")] = None,
    listen: Annotated[str | None, Option(help="host:port for the daemon.")] = None,
    modeler: Annotated[str | None, Option(help="The modeler's host:port.")] = None,
    regulator: Annotated[str | None, Option(help="The regulator's host:port.")] = None,
    coordinator: Annotated[str | None, Option(help="The coordinator's host:port.")] = None,
    setting: Annotated[
        list[str] | None, Option("--set", help="Any setting, as NAME=VALUE.")
    ] = None,
    export: Annotated[Path | None, Option(help="A folder to copy the root certificate to.")] = None,
    as_json: Json = False,
) -> None:
    """Make a party's keys and settings. Run again, it changes only the given settings."""
    from blindfair.crypto import identity
    from blindfair_services.runtime.home import Home

    values = pairs(setting, "--set")
    named = given(
        listen=listen,
        modeler_address=modeler,
        regulator_address=regulator,
        coordinator_address=coordinator,
    )
    if twice := sorted(values.keys() & named.keys()):
        raise InputError(f"{twice[0]} is given by --set and by its own option. Give it once.")
    if export:
        files.check_writable(export, folder=True)
    made = Home.create(home, party, name or party, values | named)
    if name and name != identity.name_of(made.root):
        say(f"The name stays {identity.name_of(made.root)}: it is part of the root.", err=True)
    if export:
        files.make_folder(export)
        files.write(export / made.public_file.name, identity.to_pem(made.root))
    fingerprint = identity.fingerprint(made.root)
    show(
        as_json,
        {"party": party, "root": str(made.public_file), "fingerprint": fingerprint},
        f"Give {made.public_file} to the other two parties. Its fingerprint is",
        fingerprint,
    )


@app.command()
def trust(
    roots: Annotated[list[Path], Argument(help="The other parties' root certificates.")],
    home: HomeOption,
    as_json: Json = False,
) -> None:
    """Trust another party. Compare the fingerprint with its operator first."""
    from blindfair.crypto import identity
    from blindfair_services.runtime.home import Home

    own = Home(home)
    trusted = [
        {
            "party": identity.party_of(root),
            "name": identity.name_of(root),
            "fingerprint": identity.fingerprint(root),
        }
        for root in map(own.trust, roots)
    ]
    lines = ["Trusted {party} {name}: {fingerprint}".format(**one) for one in trusted]
    show(as_json, trusted, *lines)


@app.command()
def serve(home: HomeOption, attached: Annotated[bool, Option(hidden=True)] = False) -> None:
    """Run a party's daemon until it gets SIGTERM or SIGINT."""
    from blindfair_services.runtime import memory

    memory.configure()  # before the imports below, some of which start threads

    from blindfair_services.runtime import server
    from blindfair_services.runtime.home import Home

    if attached:  # to a parent that may be killed before it can stop us

        def stop_with_parent() -> None:
            os.read(sys.stdin.fileno(), 1)
            os.kill(os.getpid(), signal.SIGTERM)

        threading.Thread(target=stop_with_parent, daemon=True).start()
    own = Home(home)
    server.serve(own, importlib.import_module(f"blindfair_services.{own.party}").role)


@app.command()
def health(
    home: HomeOption,
    wait: Annotated[float, Option(min=0, help="Seconds to give a daemon that is starting.")] = 0,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Exit 0 if the daemon is serving. It also says whether anything is suspended."""
    from blindfair.operators.common import SUSPENDABLE, Operator

    operator = Operator(home, address)
    deadline = time.monotonic() + wait
    while True:
        try:
            operator.check_health()
            break
        except UnavailableError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.1)
    suspended = operator.suspended()
    show(
        as_json,
        {"party": operator.party, "serving": True, "suspended": suspended},
        f"The {operator.party} is serving.",
        *(f"It has suspended one or more {what}. See `{SUSPENDABLE[what]}`." for what in suspended),
    )


@app.command()
def renew(home: HomeOption, as_json: Json = False) -> None:
    """Replace the TLS, signing and first operator's keys. Signed documents stay valid."""
    from blindfair_services.runtime.home import Home

    own = Home(home)
    own.renew()
    until = own.key("daemon").certificate.not_valid_after_utc
    text = f"Renewed until {until:%Y-%m-%d}. Restart the daemon to use the new keys."
    show(as_json, {"valid_until": until.isoformat()}, text)


@operators.command("add")
def add_operator(
    name: OperatorName,
    home: HomeOption,
    out: Annotated[Path, Option(help="The credential file to write.")],
    scope: Annotated[
        Literal["decide", "read", "full"] | None,
        Option(help="What it may do. [as before; else full, or decide for a token]"),
    ] = None,
    token: Annotated[
        bool, Option("--token", help="A bearer token for the modeler's HTTP API.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Issue or renew a credential. The log shows this name for what its holder does."""
    from blindfair_services.runtime.home import Home

    files.check_writable(out)
    own = Home(home)
    if token:
        scope = own.credentials.scope_for(name, "token", scope)
        files.write(out, own.credentials.add_token(name, scope), private=True)
        use = "Send it in the header `Authorization: Bearer`."
    else:
        scope = own.add_operator(name, out, scope)
        use = "Use it with --home and --address."
    text = f"Wrote {out}, with the scope {scope}. {use}"
    show(as_json, {"credential": str(out), "scope": scope}, text)


@operators.command("list")
def list_operators(home: HomeOption, as_json: Json = False) -> None:
    """List the certificates and tokens that the daemon accepts."""
    listed = bf.Credentials(home).list()
    rows = [(one.name, one.kind, one.scope, one.expires and one.expires.date()) for one in listed]
    show(as_json, listed, *columns(["name", "kind", "scope", "expires"], rows))


@operators.command("remove")
def remove_operator(name: OperatorName, home: HomeOption, as_json: Json = False) -> None:
    """Refuse this certificate or token from now on, also on connections that are open."""
    bf.Credentials(home).remove(name)
    show(as_json, {"removed": name}, f"Removed {name}.")


@app.command()
def backup(
    file: Annotated[Path, Argument(help="The file to write.")],
    home: HomeOption,
    as_json: Json = False,
) -> None:
    """Write keys, settings and database to one private file. The daemon may be running."""
    from blindfair_services.runtime.backup import back_up
    from blindfair_services.runtime.home import Home

    whole = back_up(Home(home), file)
    note = "" if whole else " It holds no database, as the daemon has never run."
    show(as_json, {"file": str(file), "database": whole}, f"Wrote {file}.{note}")


@app.command()
def restore(
    file: Annotated[Path, Argument(help="The backup.")], home: HomeOption, as_json: Json = False
) -> None:
    """Unpack a backup into a new home."""
    from blindfair_services.runtime import backup

    party = backup.restore(file, home, lambda note: say(note, err=True)).party
    lines = [
        f"Restored the {party}. Start it with `blindfair serve`.",
        "Credentials that were removed since then work again. See `blindfair operator list`.",
    ]
    if party == "modeler":
        lines.append(
            "Then use `blindfair recover` to give it the models that were certified, and the "
            "receipts that were signed, after this backup. Until then, audits show a gap."
        )
    show(as_json, {"party": party}, *lines)


@app.command()
def accept_loss(home: HomeOption, as_json: Json = False) -> None:
    """Go on with an empty or older database. Stop the daemon first. No key is destroyed."""
    from blindfair_services.runtime.access import DAEMON
    from blindfair_services.runtime.database import Database
    from blindfair_services.runtime.home import Home
    from blindfair_services.runtime.log import Log

    own = Home(home)
    os.umask(0o077)  # as the daemon does, since this may make the database's file
    with own.exclusive(), closing(Database(own, accept_loss=True)) as database:
        if own.party != "coordinator":  # which keeps no log
            with database.write() as db:
                Log(database).add(db, DAEMON, "accept data loss")
    text = f"The {own.party} will use this database as it is. Start it with `blindfair serve`."
    show(as_json, {"party": own.party}, text)
