"""The secure score of a neural network."""
