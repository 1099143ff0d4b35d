"""The end of a certification: every check in one test, and then the verdict.

The garbler chooses what each label means. So whatever the modeler computes from labels and sends
could be made to spell out weights. It sends only this:

1. The regulator sends the SHA-256 hash of the two output labels of each verdict, in the order of
   the hashes, which tells nothing.
2. The parties compare the evidence of all checks in one private equality test. A modeler whose
   labels are none of the three puts in random bytes, so that there is only one way to abort.
3. The modeler returns its labels.

The regulator learns one of three verdicts, or an abort, whatever it garbled. The modeler learns
nothing, and would have to guess Δ to return another verdict's labels.

Only in step 2 can a party gain by stopping, by hiding a wrong guess. A modeler that keeps its
labels back has paid for a verdict that it cannot read. A regulator that keeps the verdict back
could as well announce "inconclusive", which the modeler cannot check and which costs the same.
"""

import hashlib
import os
from collections.abc import Sequence

from blindfair.documents.certificate import Verdict
from blindfair.errors import CheckFailedError
from blindfair_services.engine import equality
from blindfair_services.engine.blocks import words
from blindfair_services.engine.garbling import Evaluator, Garbler
from blindfair_services.engine.wires import Wires

_BITS: dict[Verdict, tuple[int, int]] = {"fail": (1, 0), "pass": (0, 1), "inconclusive": (0, 0)}
_HASH = 32
_CHECK = "equality"


def modeler(evaluator: Evaluator, verdict: Wires, evidence: Sequence[bytes]) -> None:
    run, labels = evaluator.run, words(verdict.labels).tobytes()
    hashes = run.channel.receive("verdict hashes", len(_BITS) * _HASH)
    value = _joined(evidence) if is_listed(_hash(run.id, labels), hashes) else os.urandom(_HASH)
    equality.prove(run, _CHECK, value)
    run.channel.send("output labels", labels)
    run.channel.flush()


def regulator(garbler: Garbler, verdict: Wires, evidence: Sequence[bytes]) -> Verdict:
    run = garbler.run
    verdicts = {
        _hash(run.id, words((verdict ^ garbler.constant(bits)).labels).tobytes()): name
        for name, bits in _BITS.items()
    }
    run.channel.send("verdict hashes", b"".join(sorted(verdicts)))
    equality.verify(run, _CHECK, _joined(evidence))
    returned = _hash(run.id, run.channel.receive("output labels", verdict.labels.nbytes))
    if returned not in verdicts:
        raise CheckFailedError("verdict")
    return verdicts[returned]


def is_listed(ours: bytes, hashes: bytes) -> bool:
    return ours in [hashes[at : at + _HASH] for at in range(0, len(hashes), _HASH)]


def _hash(run: bytes, labels: bytes) -> bytes:
    return hashlib.sha256(b"blindfair verdict" + run + labels).digest()


def _joined(evidence: Sequence[bytes]) -> bytes:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in evidence)).digest()
