"""Stands in for the `blindfair` program: a fork of `quick_server.py` runs the command.

The fork gets this process's arguments, folder, environment, streams and signals, and dies with it.
"""

import json
import os
import signal
import socket
import sys


def run(address, arguments):
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(address)
        socket.send_fds(server, [b"."], [0, 1, 2])
        request = {"arguments": arguments, "folder": os.getcwd(), "environment": dict(os.environ)}  # noqa: PTH109
        server.sendall(json.dumps(request).encode() + b"\n")
        replies = server.makefile()
        fork = int(replies.readline())
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda number, _: os.kill(fork, number))
        return int(replies.readline() or 137)


if __name__ == "__main__":
    _, address, *arguments = sys.argv
    if arguments[:3] == ["-P", "-m", "blindfair_services"]:  # how a sandbox starts its daemons
        del arguments[:3]
    sys.exit(run(address, arguments))
