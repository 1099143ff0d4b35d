"""Alembic's migrations: one chain for the two parties, and one for the coordinator."""
