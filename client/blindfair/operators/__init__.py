"""The SDK for the two parties' operators. Each talks only to its own daemon."""
