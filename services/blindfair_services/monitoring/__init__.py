"""Monitoring: the audits that the regulator's daemon runs by itself, one for each period."""
