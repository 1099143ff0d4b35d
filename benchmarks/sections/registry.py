"""The registry's and the console's pages, with 20 lenders and three years of monthly reports."""

import re
import time
from statistics import median
from urllib.parse import urljoin
from urllib.request import HTTPCookieProcessor, OpenerDirector, ProxyHandler, build_opener

from benchmarks import made_up_years
from benchmarks.deployment import deployed
from benchmarks.report import Report, Row
from benchmarks.workloads import Options
from blindfair_services.console import server


def run(options: Options, report: Report) -> None:
    lenders = made_up_years.twenty()[: options.size(20, quick=2)]
    browser = build_opener(ProxyHandler({}), HTTPCookieProcessor())
    with (
        deployed() as daemons,
        made_up_years.supervised(daemons, lenders),
        server.serving(daemons.regulator) as link,
    ):
        onward = re.findall(r'href="(/[^"]+)"', browser.open(link).read().decode())[0]
        lender, public = lenders[0], f"{daemons.web_url}registry"
        kind = f"modeler={lender.key}&decision={lender.kind}"
        pages = {
            "All lenders": public,
            "A search": f"{public}?q=bank",
            "All lenders, as JSON": f"{public}.json",
            "A kind of decision": f"{public}/kind?{kind}",
            "Its signed history": f"{public}/history.json?{kind}",
            "A certificate": f"{public}/{lender.certificates[0].id}",
            "The console's overview": urljoin(link, onward),
        }
        calls = options.size(20, quick=1)
        rows = [_timed(browser, name, url, calls) for name, url in pages.items()]
    report.table(
        "The registry and the console",
        rows,
        f"{len(lenders)} lenders have {made_up_years.MONTHS} signed monthly reports each, on sex "
        "and five races. The pages are fetched in this order, from a regulator that has just "
        "started. So the very first includes reading and judging every report.",
    )


def _timed(browser: OpenerDirector, name: str, url: str, calls: int) -> Row:
    seconds = []
    for _ in range(1 + calls):
        start = time.perf_counter()
        size = len(browser.open(url).read())
        seconds.append(time.perf_counter() - start)
    first, *later = seconds
    return {
        "page": name,
        "first ms": 1e3 * first,
        "later ms": 1e3 * median(later),
        "kB": size / 1e3,
    }
