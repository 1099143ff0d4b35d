"""Certification on the paper's five shapes, beside SPU."""

from benchmarks import peer, workloads
from benchmarks.deployment import Cost, deployed
from benchmarks.link import Link
from benchmarks.peer import PeerCost
from benchmarks.report import Report, Row
from benchmarks.workloads import PAPER, Options


def run(options: Options, report: Report) -> None:
    round_trip = options.size(100, quick=20) / 1000
    cases, rows, theirs = [], [], {}
    with deployed() as daemons, Link() as link:
        for name in PAPER:
            for data in options.sets(name):
                cohort = daemons.gather(data.terms, data.split(0)[0])
                daemons.load_features(cohort)
                plain, lenient = workloads.models(cohort.people)
                firsts = []
                for _ in range(options.repeats):
                    daemons.restart()
                    firsts.append(daemons.certify(cohort, lenient))
                cost = Cost.of(firsts)
                later = daemons.certify(cohort, lenient, options.repeats)
                best = daemons.certify(cohort, plain)
                cases.append((name, cohort, lenient, cost))
                shape = {
                    "n": len(cohort.people),
                    "terms": len(lenient.weights),
                    "groups": sum(grouping.size for grouping in cohort.terms.groupings()),
                }
                verdicts = f"{best.jobs[0].verdict}, {cost.jobs[0].verdict}"
                rows.append({"data": data.name, **shape, **cost.row()})
                rows[-1] |= {"later jobs, s": later.seconds, "verdicts": verdicts}
            if options.spu:  # in turn, so that both meet the same machine
                theirs[name] = peer.run("certify", options.shape(name), repeats=options.repeats)
        daemons.restart(link)
        link.round_trip = round_trip
        _, cohort, model, _ = cases[0]
        daemons.certify(cohort, model)  # connects, and lets gRPC widen its windows
        for row, (_, cohort, model, _) in zip(rows, cases, strict=True):
            link.round_trip = round_trip
            far = daemons.certify(cohort, model).seconds
            link.round_trip = 0
            row["round trips"] = round((far - daemons.certify(cohort, model).seconds) / round_trip)
    report.table(
        "Certification",
        rows,
        "From request to signed result through the SDK, with TLS, storage, every check and fresh "
        "keys, for the first job after the daemons start. "
        "CPU is that of the three daemons, and memory each one's peak. Random data has the "
        "paper's n, d and p, all numeric. Numbers have 8 bits and weights 12; the terms include an "
        "intercept. The first verdict is the best fit's and the second, timed one a lenient "
        "model's. All fit the clear text's. Round trips are the time that one run gains from a "
        f"round trip of {1000 * round_trip:g} ms, divided by that.",
    )

    if options.spu:
        peer_rows = [
            {"shape": PAPER[name].title, "keys": keys, **cost.row()}
            for name, costs in theirs.items()
            for keys, cost in costs.items()
        ]
        report.table("Certification by SPU", peer_rows, peer.NOTE)
    ratios = [
        _compare(report, row["data"], cost, theirs.get(name), is_adult=name == "adult")
        for row, (name, _, _, cost) in zip(rows, cases, strict=True)
    ]
    if options.spu:
        report.table("Certification against SPU", ratios, "Above 1, blindfair does better.")


def _compare(
    report: Report, data: str, ours: Cost, theirs: dict[str, PeerCost] | None, is_adult: bool
) -> Row:
    cold = theirs and theirs["cold"].seconds / ours.seconds
    reused = theirs and theirs["reused"].seconds / ours.seconds
    sent = theirs and theirs["cold"].bytes / 1e6 / ours.megabytes
    most_bytes = 0.55 if is_adult else 1
    report.target(f"Certify {data}", cold, "at least", 6, "× as fast as SPU from cold")
    report.target(f"Certify {data}", reused, "over", 1, "× as fast as SPU with keys reused")
    share = sent and 1 / sent
    report.target(f"Certify {data}", share, "at most", most_bytes, "× SPU's bytes from cold")
    return {
        "data": data,
        "SPU's time, cold / ours": cold,
        "keys reused / ours": reused,
        "SPU's CPU, cold / ours": theirs and theirs["cold"].cpu_seconds / ours.cpu,
        "SPU's bytes, cold / ours": sent,
    }
