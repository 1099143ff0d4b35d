"""Connections to daemons, and what both ends know about jobs."""
