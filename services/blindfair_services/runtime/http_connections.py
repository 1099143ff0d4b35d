"""A listening socket that lets only so many connections stay open.

Each counts from the moment that it is accepted, so also while its TLS handshake stalls. When there
is no room, the address that has the most loses its oldest.
"""

import socket
from contextlib import ExitStack, suppress
from typing import Any

from blindfair_services.runtime.waiting_room import WaitingRoom

MAX_CONNECTIONS = 512  # leaves file descriptors for the database and the other ports
IDLE_SECONDS = 15


class _Connection(socket.socket):
    """Holds a place in the room until it is closed."""

    def __init__(self, accepted: socket.socket, address: str, room: WaitingRoom) -> None:
        super().__init__(accepted.family, accepted.type, socket.IPPROTO_TCP, accepted.detach())
        self._place = ExitStack()
        self._place.enter_context(room.place(address, self._hang_up))

    def close(self) -> None:
        self._place.close()
        super().close()

    def _hang_up(self) -> None:
        with suppress(OSError):  # the event loop then sees the end, and closes it
            self.shutdown(socket.SHUT_RDWR)


class BoundedSocket(socket.socket):
    """The event loop calls `accept`, which is the only hook before a TLS handshake."""

    def __init__(self, listening: socket.socket) -> None:
        super().__init__(fileno=listening.detach())
        self._room = WaitingRoom(MAX_CONNECTIONS)

    def accept(self) -> tuple[socket.socket, Any]:
        accepted, address = super().accept()
        return _Connection(accepted, address[0], self._room), address
