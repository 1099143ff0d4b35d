"""Forks for `quick_command.py`, from a process that has done the imports: most of a command's time.

The tests of Compose, of two hosts and of the command line's reference run the real program.
"""

import atexit
import json
import os
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import traceback
from functools import cache
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

HERE = Path(__file__).parent


@cache
def folder_of_the_command():
    """Starts the server, which ends with this process."""
    folder = tempfile.TemporaryDirectory()
    address, program = Path(folder.name, "socket"), Path(folder.name, "blindfair")
    words = shlex.join([sys.executable, "-IS", str(HERE / "quick_command.py"), str(address)])
    program.write_text(f'#!/bin/sh\nexec {words} "$@"\n')
    program.chmod(0o755)
    server = subprocess.Popen(
        [sys.executable, "-m", "tests.manual.quick_server", folder.name],
        cwd=HERE.parents[1],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
    )
    atexit.register(lambda: (server.kill(), server.communicate(), folder.cleanup()))
    assert server.stdout.readline() == b"ready\n"
    return folder.name


def serve(folder):
    for module in ("tests.system.preloaded", "blindfair.tables", "blindfair.pages"):
        import_module(module)
    import_module("blindfair_services.local").sys = SimpleNamespace(
        executable=str(folder / "blindfair")
    )
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with socket.create_server(str(folder / "socket"), family=socket.AF_UNIX) as listener:
        print("ready", flush=True)
        while True:
            caller, _ = listener.accept()
            if not os.fork():
                listener.close()
                run_command(caller)
            caller.close()


def run_command(caller):
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number, stream in enumerate(socket.recv_fds(caller, 1, 3)[1]):
        os.dup2(stream, number)
        os.close(stream)
    request = json.loads(caller.makefile().readline())
    os.chdir(request["folder"])
    os.environ.clear()
    os.environ.update(request["environment"])
    sys.argv, code = ["blindfair", *request["arguments"]], 1
    caller.sendall(b"%d\n" % os.getpid())
    threading.Thread(target=lambda: (caller.recv(1), os._exit(1)), daemon=True).start()
    try:
        import_module("blindfair_services.cli").main()
    except SystemExit as ended:
        code = ended.code or 0
    except BaseException:
        traceback.print_exc()
    finally:
        try:
            sys.stdout.flush()
            sys.stderr.flush()
            caller.sendall(b"%d\n" % code)
        finally:
            os._exit(code)


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
