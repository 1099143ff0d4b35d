"""Tree ensembles, whose shapes are public and whose splits and leaves are secret."""
