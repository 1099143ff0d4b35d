"""The daemons, their protocols and the command line."""
