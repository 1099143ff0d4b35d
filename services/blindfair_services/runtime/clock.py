"""Times as they are stored: microseconds since 1970."""

import threading
from datetime import UTC, datetime, timedelta

from google.protobuf.timestamp_pb2 import Timestamp

from blindfair.record import now

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_lock = threading.Lock()
_last = 0


def stamp(after: int = 0) -> int:
    """Now, but later than `after` and than every earlier stamp, even if the clock steps back."""
    return stamps(1, after)[0]


def stamps(count: int, after: int = 0) -> range:
    global _last
    with _lock:
        first = max(micros(now()), _last + 1, after + 1)
        _last = first + count - 1
        return range(first, first + count)


def micros(at: datetime) -> int:
    return (at - _EPOCH) // timedelta(microseconds=1)


def moment(at: int) -> datetime:
    return _EPOCH + timedelta(microseconds=at)


def timestamp(at: int) -> Timestamp:
    return Timestamp(seconds=at // 10**6, nanos=at % 10**6 * 1000)
