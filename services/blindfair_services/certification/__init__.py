"""Certifying a model: the protocol, its job, the certificates and the rulings on them."""
