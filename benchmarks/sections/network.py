"""Certification across a wide-area link."""

from statistics import median

from benchmarks import workloads
from benchmarks.deployment import deployed
from benchmarks.link import Link
from benchmarks.report import Report
from benchmarks.workloads import Options

ROUND_TRIP = 0.04
RATES = (100, 1000)  # Mbit/s
FULL = 90  # percent


def run(options: Options, report: Report) -> None:
    data, rows = options.adult(), []
    work = f"Certify {data.name}"
    with deployed() as daemons, Link() as link:
        cohort = daemons.gather(data.terms, data.split(0)[0])
        daemons.load_features(cohort)
        _, model = workloads.models(cohort.people)

        def seconds(round_trip: float, repeats: int = 1) -> float:
            link.round_trip = round_trip
            link.forget()
            return daemons.certify(cohort, model, repeats).seconds

        for rate in RATES:
            link.round_trip, link.rate = ROUND_TRIP, rate * 1e6
            daemons.restart(link)
            first = seconds(ROUND_TRIP)
            runs = [(seconds(ROUND_TRIP), link.traffic()) for _ in range(options.repeats)]
            far, near = median(run[0] for run in runs), seconds(0, options.repeats)
            traffic = sorted((run[1] for run in runs), key=lambda one: one.use)[len(runs) // 2]
            rows.append(
                {
                    "Mbit/s": rate,
                    "first job s": first,
                    "s": far,
                    "s without delay": near,
                    "round trips added": (far - near) / ROUND_TRIP,
                    "MB from modeler": traffic.outward / 1e6,
                    "MB to modeler": traffic.inward / 1e6,
                    "transfer s": 8 * max(traffic.outward, traffic.inward) / link.rate,
                    "streaming s": traffic.streaming,
                    "link use %": 100 * traffic.use,
                }
            )
            used = 100 * traffic.use
            report.target(f"{work} at {rate:,} Mbit/s", used, "at least", FULL, "% of the link")
        delay = options.size(200, quick=50) / 1000
        seconds(delay)  # gRPC fits its windows to the link
        shorter, longer = seconds(delay), seconds(2 * delay)
    trips = (longer - shorter) / delay
    report.target(f"{work} across a link", round(trips), "at most", 20, "round trips")
    report.table(
        f"Certifying {data.name} over a {1000 * ROUND_TRIP:g} ms round trip",
        rows,
        "The coordinator is at the regulator's site. Every connection between the sites goes "
        "through a proxy on loopback that delays and paces each direction, and that shares the "
        "cores. It has no loss and no TCP slow start. The first job follows a restart, so it also "
        "connects. Bytes include TLS. Transfer is the time that the busier direction's bytes need "
        "at that rate. Streaming is the time for the middle 90% of all bytes, which leaves out the "
        "opening rounds. Link use is the part of it in which the busier direction was sending.",
    )
    report.table(
        "Round trips",
        [
            {
                f"s at {1000 * delay:g} ms": shorter,
                f"s at {2000 * delay:g} ms": longer,
                "slope": trips,
            }
        ],
        "Computing can hide a short delay, so round trips are counted as the slope of time against "
        f"long ones, at {RATES[-1]:,} Mbit/s and one run each. This includes the coordinator's "
        "rounds and any wait for flow control.",
    )
