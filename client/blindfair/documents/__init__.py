"""What the parties sign and store: terms, certificates and frontiers."""
