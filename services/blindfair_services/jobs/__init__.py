"""Each kind of job with both its sides, and the rounds and the queue that all go through."""
