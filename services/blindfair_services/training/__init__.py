"""Training a fair model: the two methods' protocols, their job, and the clear-text search."""
