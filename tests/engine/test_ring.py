import numpy as np
import pytest

from blindfair_services.engine import ring
from blindfair_services.engine.channel import Channel


class Loop(list):
    write = list.append

    def read(self):
        return self.pop(0)


def packed(values, width):
    frames = Loop()
    channel = Channel(frames)
    ring.send_packed(channel, "values", values, width)
    channel.flush()
    return frames


@pytest.mark.parametrize("count", [0, 1, 8, 31, 33, 64, 65, 1000, 4096])
def test_each_width_arrives_whole_and_nothing_above_it_is_sent(count):
    values = np.random.default_rng(count).integers(0, 2**64, count, np.uint64)
    for width in range(1, 65):
        low = [value % 2**width for value in values.tolist()]
        frames = packed(values, width)
        assert frames == packed(np.array(low, np.uint64), width)
        if count % 64 == 0:
            assert sum(map(len, frames)) == 12 + count * width // 8
        received = ring.receive_packed(Channel(frames), "values", (count,), np.uint64, width)
        assert received.tolist() == low
