"""All parties' daemons on this machine, to practise on."""

import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import blindfair as bf
from blindfair import files
from blindfair_services.cli.common import group, say, unwinding_on_signals

app = group("")


@app.command()
def sandbox(
    folder: Annotated[Path, Argument(help="A new folder.")],
    modelers: Annotated[int, Option(min=1, max=20, help="How many, each with a daemon.")] = 1,
) -> None:
    """Run the daemons to practise on, with samples and a link.

    They run until Ctrl-C. One folder holds both parties' homes, so it protects nobody.
    """
    from blindfair_services.local import LocalDaemons, free_ports
    from blindfair_services.runtime.home import claim_folder

    claim_folder(folder)
    api = f"127.0.0.1:{free_ports(1)[0]}"
    with unwinding_on_signals(), LocalDaemons(folder, modeler={"api_listen": api}) as local:
        from blindfair_services.demo import samples

        written = samples.write(folder)
        files.write(folder / "public-address", f"{local.public_address}\n")
        files.write(folder / "web-url", f"{local.web_url}\n")
        files.write(folder / "api-address", f"http://{api}\n")
        token = bf.Credentials(local.home("modeler")).add_token("sandbox", "decide")
        files.write(folder / "api-token", f"{token}\n", private=True)
        local.wait()
        with (
            bf.Regulator(local.home("regulator")) as regulator,
            bf.Modeler(local.home("modeler")) as modeler,
        ):
            link = samples.open_cohort(regulator, modeler).link
        keys = ["modeler", *(local.add_modeler() for _ in range(modelers - 1))]
        local.wait()
        say(
            f"Homes in {folder}: {', '.join(keys)}, regulator, coordinator.",
            f"Samples: {', '.join(written)}.",
            f"The regulator's public port is {local.public_address}.",
            f"The modeler's HTTP API is at http://{api}, and its token is in api-token.",
            f"To answer as a person in the cohort {samples.COHORT}, open this link:",
            f"{link}",
            "Ready. Stop with Ctrl-C.",
        )
        while True:
            time.sleep(1)
