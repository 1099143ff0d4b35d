import numpy as np
import pytest

from benchmarks.pair import run_pair
from blindfair.errors import CheckFailedError
from blindfair_services.engine.channel import FRAME_BYTES


def test_messages_arrive_whole_whatever_the_frames():
    rng = np.random.default_rng(0)
    sizes = [0, 5, FRAME_BYTES - 40, 3, 0, 3 * FRAME_BYTES + 1, FRAME_BYTES - 13, 1, 0]
    messages = [rng.bytes(size) for size in sizes]

    def send(run):
        for message in messages:
            run.channel.send("data", message)

    def receive(run):
        return [run.channel.receive("data", size) for size in sizes]

    assert run_pair(send, receive)[1] == messages


def test_a_queued_array_may_be_overwritten():
    def send(run):
        array = np.arange(6).reshape(2, 3)
        run.channel.send("data", array)
        run.channel.send("data", array.T)
        array[:] = 0

    def receive(run):
        return [run.channel.receive_array("data", (6,), np.int64).tolist() for _ in range(2)]

    assert run_pair(send, receive)[1] == [[0, 1, 2, 3, 4, 5], [0, 3, 1, 4, 2, 5]]


@pytest.mark.parametrize(
    "receive",
    [
        lambda run: run.channel.receive("other", 4),
        lambda run: run.channel.receive("data", 5),
        lambda run: run.channel.receive_up_to("data", 3),
    ],
)
def test_an_unexpected_message_is_refused(receive):
    with pytest.raises(CheckFailedError, match="message"):
        run_pair(lambda run: run.channel.send("data", b"four"), receive)
