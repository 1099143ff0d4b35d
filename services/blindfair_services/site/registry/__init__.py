"""The public registry: what is certified, how it stands in use, and the reports behind that."""
