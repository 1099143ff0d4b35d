"""What the process that daemons are forked from does beforehand."""

import gc
import importlib

from blindfair.crypto.identity import PARTIES
from blindfair.record import Record
from blindfair_services import engine
from blindfair_services.runtime import memory

memory.configure()
for module in (*PARTIES, "cli"):
    importlib.import_module(f"blindfair_services.{module}")
importlib.import_module("tests.system.forks")
engine.warm_up()
Record.build_all()
gc.freeze()
