"""The case officers' console: a server on loopback that acts with one operator's credential."""
