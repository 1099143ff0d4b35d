"""Accepting connections, of which only so many stay open.

Each counts from the moment that it is accepted, so also while its TLS handshake stalls. When there
is no room, the address that has the most loses its oldest.
"""

import asyncio
import socket
import ssl
from collections.abc import Callable
from contextlib import ExitStack, suppress

from blindfair_services.daemon.waiting_room import WaitingRoom

MAX_CONNECTIONS = 512  # leaves file descriptors for the database and the other ports
IDLE_SECONDS = 15
_PAUSE_SECONDS = 0.1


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


async def accept_forever(
    listening: socket.socket, tls: ssl.SSLContext | None, handler: Callable[[], asyncio.Protocol]
) -> None:
    loop, room = asyncio.get_running_loop(), WaitingRoom(MAX_CONNECTIONS)
    listening.setblocking(False)

    async def hand_over(connection: _Connection) -> None:
        try:
            await loop.connect_accepted_socket(
                handler, connection, ssl=tls, ssl_handshake_timeout=IDLE_SECONDS if tls else None
            )
        except OSError:  # the handshake failed, and the loop has closed the connection
            return

    handshakes: set[asyncio.Task[None]] = set()  # the loop itself keeps no task alive
    while True:
        try:
            accepted, (address, *_) = await loop.sock_accept(listening)
        except OSError:  # out of descriptors, or the caller has gone
            await asyncio.sleep(_PAUSE_SECONDS)
            continue
        task = loop.create_task(hand_over(_Connection(accepted, address, room)))
        handshakes.add(task)
        task.add_done_callback(handshakes.discard)
        await asyncio.sleep(0)  # or a flood would keep the loop from closing those that lost
