"""Circuits that several protocols share: people's answers, their groups, and noise."""
