"""Submissions over HTTP, as the page makes them, and making links in bulk."""

import asyncio
import subprocess
import sys
import time
from pathlib import Path

import aiohttp
import numpy as np
import polars as pl
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PublicKey

from benchmarks.deployment import COMMAND, Cohort, Deployment, deployed
from benchmarks.report import Report, Row
from benchmarks.workloads import Options, WrongResultError
from blindfair.crypto.envelope import Envelope
from blindfair.documents.briefing import Acknowledgement
from blindfair.people.cohort_client import client_of
from blindfair.people.web_connection import message_json

CLIENTS = 64
# A child's peak memory includes its parent's at the fork, so a small process starts the command.
_MEASURE = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    "used = resource.getrusage(resource.RUSAGE_CHILDREN);"
    "print(used.ru_utime + used.ru_stime, used.ru_maxrss)"
)


def run(options: Options, report: Report) -> None:
    data, count = options.adult(), options.size(10_000, quick=50)
    people = data.people.take(np.arange(count) % len(data.people))
    with deployed() as daemons:
        rows = [
            {"connections": name, **_submit(daemons, daemons.invite(data.terms, people), keep)}
            for name, keep in {"kept open": True, "one for each person": False}.items()
        ]
        report.table(
            "Submissions over HTTP",
            rows,
            f"One run each, from {CLIENTS} clients on the same cores, over plain HTTP as behind a "
            "proxy. Each person's call is sealed beforehand, as phones do that work. The time "
            "ends when both daemons have stored everyone. Every reply is checked afterwards.",
        )
        slowest = min(row["a second"] for row in rows)
        report.target(f"Submit {count:,} over HTTP", slowest, "at least", 500, "/s")
        name = daemons.invite(data.terms, people.take(np.arange(1))).name
        sizes = (options.size(100_000, quick=100), options.size(1_000_000, quick=1000))
        report.table(
            "Making links",
            [_invite(daemons, name, size) for size in sizes],
            "`blindfair invite --table --out`, one run each. CPU and memory are the command's own.",
        )


def _submit(daemons: Deployment, cohort: Cohort, keep_open: bool) -> Row:
    client = client_of(cohort.invitations[0].page)
    key = X25519PublicKey.from_public_bytes(client.connection.briefing.call_key)
    envelopes = [
        Envelope(message_json(client.split([person], [client.encode(answers)], client.mask(None))))
        for person, answers in zip(cohort.invitations, cohort.answers.rows(named=True), strict=True)
    ]
    bodies = [envelope.seal("Submit", key) for envelope in envelopes]

    cpu, start = daemons.cpu_seconds(), time.perf_counter()
    replies = asyncio.run(_post_all(f"{daemons.web_url}api/Submit", bodies, keep_open))
    daemons.await_delivery(cohort)
    seconds, cpu = time.perf_counter() - start, daemons.cpu_seconds() - cpu

    for envelope, (reply, _) in zip(envelopes, replies, strict=True):
        acknowledgement = Acknowledgement.from_json(envelope.unseal_reply(reply) or b"")
        acknowledgement.check_signature(client.regulator, "regulator")
        if acknowledgement.response is None:
            raise WrongResultError("A submission over HTTP was not accepted.")
    return {
        "people": len(bodies),
        "a second": len(bodies) / seconds,
        "daemons' CPU ms each": 1000 * cpu / len(bodies),
        "99th percentile ms": 1000 * float(np.quantile([waited for _, waited in replies], 0.99)),
    }


async def _post_all(url: str, bodies: list[bytes], keep_open: bool) -> list[tuple[bytes, float]]:
    """Each reply, and the seconds that it took."""
    waiting, replies = iter(enumerate(bodies)), {}

    async def post_some(session: aiohttp.ClientSession) -> None:
        for place, body in waiting:
            start = time.perf_counter()
            async with session.post(url, data=body, raise_for_status=True) as response:
                replies[place] = await response.read(), time.perf_counter() - start

    connector = aiohttp.TCPConnector(force_close=not keep_open)
    async with aiohttp.ClientSession(connector=connector) as session:
        await asyncio.gather(*(post_some(session) for _ in range(CLIENTS)))
    return [replies[place] for place in range(len(bodies))]


def _invite(daemons: Deployment, cohort: str, count: int) -> Row:
    table, out = Path(daemons.folder, "ids.csv"), Path(daemons.folder, "links.csv")
    pl.select(id=pl.format("A-{}", pl.int_range(count))).write_csv(table)
    options = ["--home", daemons.home("regulator"), "--table", table, "--out", out]
    command = [sys.executable, "-c", _MEASURE, COMMAND, "invite", cohort, *options]
    start = time.perf_counter()
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    seconds = time.perf_counter() - start
    if pl.scan_csv(out).select(pl.col("link").n_unique()).collect().item() != count:
        raise WrongResultError("Not everyone got a link of their own.")
    cpu, kilobytes = printed.split()[-2:]
    return {"people": count, "s": seconds, "CPU s": float(cpu), "MB": int(kilobytes) // 1000}
