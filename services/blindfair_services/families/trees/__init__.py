"""The secure score of a tree ensemble."""
