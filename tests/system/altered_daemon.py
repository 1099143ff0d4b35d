"""The real daemon, altered as the file <home>.alteration says at the time. For tests only."""

import json
import sys
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[2]))

from blindfair.encoding import fitness
from blindfair.errors import JobError
from blindfair.v1.job_pb2 import JobResult, Round
from blindfair.v1.peer_pb2 import GetResultResponse, OfferReply
from blindfair_services import families
from blindfair_services.certification import protocol
from blindfair_services.challenges import protocol as challenge
from blindfair_services.challenges.respondent import Respondent
from blindfair_services.cli import main
from blindfair_services.cohorts import matching
from blindfair_services.cohorts.ledger import Ledger
from blindfair_services.engine import equality
from blindfair_services.engine.channel import Channel
from blindfair_services.jobs import attempt as attempts
from blindfair_services.jobs.attempt import Attempt
from blindfair_services.jobs.history import JobHistory
from blindfair_services.jobs.kind import JobKind
from blindfair_services.jobs.runner import Runner
from blindfair_services.monitoring import job as monitoring
from blindfair_services.runtime.home import Home
from blindfair_services.training.search import fair_model
from tests.cheaters import CHEATERS
from tests.families.cheaters import TREE_CHEATERS
from tests.families.network_cheaters import NETWORK_CHEATERS

ORDERS = Path(sys.argv[sys.argv.index("--home") + 1] + ".alteration")


def order(name):
    try:
        return json.loads(ORDERS.read_text()).get(name)
    except (OSError, ValueError):
        return None


def around(owner, name):
    def patch(wrapper):
        original = getattr(owner, name)
        setattr(owner, name, lambda *args, **kwargs: wrapper(original, *args, **kwargs))
        return wrapper

    return patch


def pause_if(place):
    if order("pause") == place:
        ORDERS.with_suffix(".paused").touch()
        while order("pause") == place:
            time.sleep(0.01)


@around(Attempt, "_begin")
def begin(original, attempt, round_):
    original(attempt, round_)
    pause_if(Round.Name(round_).removeprefix("ROUND_").lower())


@around(Attempt, "reserve")
def agree(original, attempt, cohort, bill, agreed=b""):
    return original(attempt, cohort, bill, agreed + b"?" * bool(order("disagree")))


@around(attempts, "check_run")
def check_run(original, *args):
    return None if order("disagree") else original(*args)


@around(Attempt, "commit")
@around(Attempt, "await_result")
def drop(original, *args):
    if order("drop result"):
        raise JobError("The operator dislikes this result.")
    return original(*args)


@around(JobHistory, "succeed")
def succeed(original, *args):
    pause_if("storing")
    original(*args)


@around(equality, "prove")
@around(equality, "verify")
def compare(original, run, check, value):
    """A verifier that guesses stops once the prover's proof has told it the answer."""
    pause_if("before test")
    if order("guess"):
        run.channel.send("equality point", equality._blind(run, check, b"a guess")[1])
        run.channel.receive("equality point", 32)
        run.channel.receive("equality proof", 32)
        raise JobError("The power failed.")
    original(run, check, value)
    pause_if("after test")


@around(equality, "check_proof")
def check_proof(original, *args):
    pause_if("in test")
    original(*args)


@around(fair_model, "survey")
def survey(original, *args):
    first_sum = original(*args)
    pause_if("search")
    if order("fail search"):
        raise FloatingPointError
    return first_sum


@around(Channel, "send")
def send(original, channel, label, message):
    if label == "offer reply" and order("replay"):
        message = OfferReply(replay=JobResult(people=1)).SerializeToString()
    original(channel, label, message)


@around(Runner, "result")
def result(original, *args):
    return GetResultResponse(running=True) if order("stall result") else original(*args)


@around(JobKind, "disclosed")
def disclosed(original, *args):
    return JobResult(report_json="{}") if order("forge result") else original(*args)


@around(monitoring, "_result")
def monitoring_result(original, report):
    if order("sign other counts"):
        signer = Home(ORDERS.with_suffix("")).key("signer").as_signer()
        report = report.model_copy(update={"people": report.people + 1}).sign(signer)
    if order("change signed report"):
        report = report.model_copy(update={"missing": report.missing + 1})
    return original(report)


@around(protocol, "modeler")
def certify(original, *args):
    if name := order("cheat"):
        protocol.modeler, patched = original, protocol.modeler
        try:
            return CHEATERS[name][0](*args)
        finally:
            protocol.modeler = patched
    return original(*args)


@around(fitness, "check")
def check_fit(original, *args):
    return None if order("ignore schema") else original(*args)


@around(matching, "follow")
def follow(original, channel, load):
    own = load(among=None)
    hidden = order("hide") or []
    kept = [subject.tobytes().hex() not in hidden for subject in own.subjects]
    return original(channel, lambda among: own.keep(np.flatnonzero(kept)))


@around(Ledger, "_accounts")
def read_accounts(original, *args):
    accounts = original(*args)
    return np.zeros_like(accounts) if order("ignore ledger") else accounts


@around(Respondent, "answer")
def answer(original, *args):
    receipt = original(*args)
    opposite = "unfavourable" if receipt.favourable else "favourable"
    return receipt.model_copy(update={"decision": opposite}) if order("lie") else receipt


@around(families, "modeler_scores")
def scores(original, *args, **kwargs):
    name = order("cheat with trees") or order("cheat with network")
    cheaters = TREE_CHEATERS | NETWORK_CHEATERS
    return cheaters[name][0](*args, **kwargs) if name else original(*args, **kwargs)


@around(challenge, "modeler")
def state_decision(original, run, model, opening, favourable):
    return original(run, model, opening, favourable != bool(order("lie")))


if __name__ == "__main__":
    main()
