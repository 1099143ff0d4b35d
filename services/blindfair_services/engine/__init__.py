"""Two-party building blocks: oblivious transfer, garbled circuits and keyed products."""
