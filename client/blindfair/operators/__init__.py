"""The SDK for the two parties' operators. Each talks only to its own daemon.

A client must start within 0.3 s, so only the calls on tables and models import numpy and polars.
"""
