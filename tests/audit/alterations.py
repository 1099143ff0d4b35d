"""Ways to cheat in an audit, and ways to take a defence away. Each yields patches."""

import json
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import timedelta
from unittest.mock import patch

import numpy as np

from blindfair.audit import AuditReport
from blindfair.errors import JobError
from blindfair.record import now
from blindfair_services.audit import job, protocol
from blindfair_services.audit.applications import Applications
from blindfair_services.audit.protocol import binding, counting
from blindfair_services.audit.protocol.layout import Shape
from blindfair_services.cohorts.suspensions import Suspensions
from blindfair_services.engine import equality, ring
from blindfair_services.engine.arithmetic import from_bits
from blindfair_services.engine.blocks import words
from blindfair_services.engine.circuits import joint_noise
from blindfair_services.engine.garbling import Garbler
from blindfair_services.runtime import clock, pki

STOLEN = 8  # answers that a dishonest circuit writes into one count
_loot_file = None  # for what the altered party learns


def around(owner, name, wrapper):
    original = getattr(owner, name)
    return patch.object(owner, name, lambda *args, **kwargs: wrapper(original, *args, **kwargs))


def skip(owner, name):
    return patch.object(owner, name, lambda *args, **kwargs: None)


@contextmanager
def altered(orders, loot_file):
    """`remove` and `attack` each name a function below. `details` are the attack's arguments."""
    global _loot_file
    _loot_file = loot_file
    sets = [globals()[f"without_{orders['remove']}"]()] if orders.get("remove") else []
    if orders.get("attack"):
        sets += [any_cheater(), globals()[orders["attack"]](**orders.get("details", {}))]
    with ExitStack() as stack:
        for patches in sets:
            for one in patches:
                stack.enter_context(one)
        yield


def any_cheater():
    """It keeps what it decodes, makes no checks of its own, and never suspends itself."""

    def decode(original, *args):
        value = original(*args)
        keep("decoded", from_bits(value, signed=True).tolist())
        return value

    yield around(protocol, "decode", decode)
    yield skip(equality, "check_proof")
    yield skip(job, "check_report")
    yield skip(Suspensions, "suspend")
    yield skip(Suspensions, "expose")


def keep(name, value):
    _loot_file.with_suffix(f".{name}").write_text(json.dumps(value))


# Attacks by either party.


def fixed_coins():
    yield around(joint_noise.Noise, "coins", lambda original, *args: 0 * original(*args))


def noiseless_circuit():
    """The search of the table starts from a wire that it garbles as 0, so every draw is alike."""

    def draw(original, table, random):
        party, zeros = random.party, random.party.zeros
        if not isinstance(party, Garbler):
            return original(table, random)
        with patch.object(party, "zeros", lambda *shape: ~zeros(*shape) if shape else zeros()):
            return original(table, random)

    yield around(joint_noise.NoiseTable, "draw", draw)


def place_values(people):
    return np.where(np.arange(people) < STOLEN, 1 << np.arange(people).clip(max=STOLEN), 0)


def dropping():
    """It reads the result, dislikes it, and stops before the other party can have it."""

    def stop(*args):
        raise JobError("The power failed.")

    yield patch.object(equality, "prove", stop)
    yield patch.object(equality, "verify", stop)


# Attacks by the modeler.


def in_its_own_execution(change):
    def garbles(original, party, layout, bits, indexes, *rest):
        with around(counting, "per_class", lambda per_class, *args: change(per_class(*args))):
            return original(party, layout, bits, indexes, *rest)

    return around(counting, "modeler_garbles", garbles)


def modelers_readout():
    """The first people count for 1, 2, 4 and so on, so a group's count spells who is in it."""
    yield in_its_own_execution(lambda rows: np.outer(place_values(len(rows)), [1, 0]))


def other_inputs():
    """In the execution that the regulator decodes, everyone is selected."""
    yield in_its_own_execution(lambda rows: np.tile([1, 0], (len(rows), 1)))


def all_cells_set():
    """The first person is both selected and rejected, in both executions."""

    def modeler(original, run, layout, privacy, shares, indexes, *rest):
        indexes[0, 0] = 0b11
        return original(run, layout, privacy, shares, indexes, *rest)

    def per_class(original, indexes, layout):
        return original(indexes, layout) + (indexes[0] == 0b11)[:, None].astype(np.uint64)

    yield around(protocol, "modeler", modeler)
    yield around(counting, "per_class", per_class)


def flipped_shares():
    """Flipping both bits of an answer swaps the two groups."""

    def modeler(original, run, layout, privacy, shares, *rest):
        return original(run, layout, privacy, replace(shares, bits=shares.bits ^ 1), *rest)

    yield around(protocol, "modeler", modeler)


def shifted_counts():
    """Twenty more of the first group are selected, in both executions."""

    def from_shares(original, party, share, width):
        share = share.copy()
        share[:, 1] += np.array([20, -20]).view(np.uint64)
        return original(party, share, width)

    yield around(counting, "from_shares", from_shares)


def stated_shape(**fields):
    yield around(
        Shape, "to_json", lambda to_json, shape: json.dumps(json.loads(to_json(shape)) | fields)
    )


def another_shape_once_paid():
    """It names another column than the one that was agreed."""
    stated = []

    def to_json(original, shape):
        stated.append(shape)
        other = shape.source.model_copy(update={"column": "another"})
        return original(shape if len(stated) == 1 else shape.model_copy(update={"source": other}))

    yield around(Shape, "to_json", to_json)


def miscounting(subject, how):
    """It feeds in something else for one person, and later answers challenges as best it can."""
    subject, place = bytes.fromhex(subject), []

    def arrange(original, applications, people, *rest):
        place[:] = [row for row, one in enumerate(people) if one.tobytes() == subject]
        return original(applications, people, *rest)

    def modeler(original, run, layout, privacy, shares, indexes, *rest):
        fed, told = indexes.copy(), indexes[0, place] - 1
        fed[0, place] = {"flip": 1 + (told ^ 1), "misfile": 1 + (told ^ 2), "empty": 0}[how]
        return original(run, layout, privacy, shares, fed, *rest)

    def lead(original, channel, subjects, own):
        return original(channel, subjects[[one.tobytes() != subject for one in subjects]], own)

    if how == "omit":
        yield around(job.matching, "lead", lead)
    else:
        yield around(Applications, "arrange", arrange)
        yield around(protocol, "modeler", modeler)


def forged_hashes(subject):
    """It flips one person, and keeps hashes that it made up in place of the telling ones."""
    yield from miscounting(subject, "flip")
    yield around(binding.Keeper, "hashes", lambda original, keeper: ~original(keeper))


# Attacks by the regulator.


def regulators_readout():
    """As the modeler's, in the product that should be with 1."""

    def product(original, party, wires, matrix, width):
        if not isinstance(party, Garbler) or np.shape(matrix) != (1, 1):
            return original(party, wires, matrix, width)
        _, people, cells, _ = wires.shape
        values = place_values(people).repeat(cells).astype(np.uint32)
        pads = party.pads(words(wires.labels)).view(np.uint32)[..., 0]
        colours = wires.colours.reshape(-1)
        kept = colours * values - pads[0]
        ring.send_packed(
            party.channel, "product", values - colours * values - kept - pads[1], width
        )
        return kept.astype(np.uint64).reshape(people, cells, 1)

    yield around(counting, "product", product)


def claiming_one():
    """It claims to hold only the first person."""

    def follow(original, channel, load):
        return original(channel, lambda among: load(among=among).keep(np.array([0])))

    yield around(job.matching, "follow", follow)


def holding_one():
    """It claims one person, reads the shape, and hangs up before it pays."""

    def checked_layout(plan, stated):
        keep("shape", json.loads(stated))
        raise JobError("The power failed.")

    yield from claiming_one()
    yield patch.object(job, "checked_layout", checked_layout)


def other_report():
    def build_report(original, setting, layout, tally):
        return original(setting, layout, replace(tally, counts=tally.counts[:, ::-1]))

    yield around(job, "build_report", build_report)


def disowned_report(how):
    """The counts are true, but nobody could hold the regulator to them."""
    stranger = pki.make_signer(pki.make_root("regulator", "Another")).as_signer()

    def sign(original, report, signer):
        return report if how == "unsigned" else original(report, stranger)

    yield around(AuditReport, "sign", sign)


def ending_the_period(seconds_from_now):
    def send_end(channel, plan):
        micros = clock.micros(now() + timedelta(seconds=seconds_from_now))
        channel.send("period", np.array([micros], "<i8"))
        return clock.moment(micros)

    yield patch.object(job, "_send_end", send_end)


# Defences to take away, at both parties.


def without_dual_execution():
    """Each evaluator believes what it decoded and tells the garbler, as in a single execution."""

    decoded = []

    def decode(original, *args):
        decoded.append(original(*args))
        return decoded[-1]

    def tell(original, run, *_):
        value = decoded.pop()
        run.channel.send("decoded", value)
        returned = run.channel.receive_array("decoded", value.shape, np.uint8)
        keep("returned", from_bits(returned, signed=True).tolist())

    yield around(protocol, "decode", decode)
    yield around(equality, "prove", tell)
    yield around(equality, "verify", tell)
    yield skip(job, "check_report")


def without_joint_coins():
    """The honest party leaves the noise to the other."""
    yield from fixed_coins()


def without_decoding():
    """Each bit of the index is taken for a class."""
    yield patch.object(counting, "decode", lambda index, layout: index.reshape(1, len(index), -1))


def without_share_check():
    yield around(counting, "evidence", lambda original, digest, gap: original(b"", gap))


def without_tag_check():
    yield around(counting, "evidence", lambda original, digest, gap: digest)


def without_suspension():
    yield skip(Suspensions, "expose")
    yield skip(Suspensions, "suspend")


def without_report_check():
    yield skip(job, "check_report")
