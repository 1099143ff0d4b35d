"""The modeler's search for a fair model. It is clear-text learning on two noisy sums."""
