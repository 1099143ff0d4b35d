"""Run both sides of a protocol in two threads, joined in memory."""

import os
import queue
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from blindfair_services.engine.channel import Channel, Run
from blindfair_services.engine.circuits.shares import ModelerShares, RegulatorShares


class PeerGoneError(Exception):
    pass


class Pipe:
    def __init__(self, outgoing, incoming):
        self.outgoing, self.incoming = outgoing, incoming

    def write(self, frame):
        self.outgoing.put(frame)

    def read(self):
        frame = self.incoming.get(timeout=120)
        if frame is None:
            raise PeerGoneError
        return frame


def play(party, side, run, outgoing):
    try:
        threading.current_thread().name = party
        result = side(run)
        run.channel.flush()
        return result
    finally:
        outgoing.put(None)


def run_pair(modeler, regulator, *, modeler_channel=Channel):
    """Return both results, or raise the error of the side that failed first."""
    run_id, there, back = os.urandom(32), queue.SimpleQueue(), queue.SimpleQueue()

    with ThreadPoolExecutor(2) as pool:
        sides = [
            pool.submit(
                play, "modeler", modeler, Run(modeler_channel(Pipe(there, back)), run_id), there
            ),
            pool.submit(
                play, "regulator", regulator, Run(Channel(Pipe(back, there)), run_id), back
            ),
        ]
    for side in reversed(sides):
        if side.exception() and not isinstance(side.exception(), PeerGoneError):
            raise side.exception()
    return tuple(side.result() for side in sides)


def share_answers(terms, answers, rng):
    """Split answer indexes (people × attributes, 0 = undisclosed) as clients would."""
    answers = np.asarray(answers).reshape(len(answers), len(terms.attributes))
    columns = [
        answers[:, place] >> bit & 1
        for place, attribute in enumerate(terms.attributes)
        for bit in range(attribute.bits)
    ]
    bits = np.stack(columns, axis=1).astype(np.uint8)
    masks = rng.integers(0, 2, bits.shape, dtype=np.uint8)
    keys = rng.integers(0, 256, (*bits.shape, 2, 16), dtype=np.uint8)
    held = np.where(masks[..., None], keys[:, :, 1], keys[:, :, 0])
    return ModelerShares(masks, held), RegulatorShares(bits ^ masks, keys)
