"""Monitoring: what the regulator signs each period, and the standing that follows from it."""
