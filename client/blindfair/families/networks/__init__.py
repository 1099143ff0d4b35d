"""Neural networks of dense ReLU layers, whose sizes are public and whose weights are secret."""
