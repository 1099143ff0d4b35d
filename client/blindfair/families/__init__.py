"""Model families. Each is a subpackage, and other code finds it through `registry.py`.

A family's `architecture.py` is its public part and needs no numpy. Its `model.py` has the secrets.
"""
