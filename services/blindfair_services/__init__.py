"""The daemons, their protocols and the command line. Nothing in this package is public."""
