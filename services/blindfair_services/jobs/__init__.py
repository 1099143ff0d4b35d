"""The rounds, the link and the queue that every kind of job goes through."""
