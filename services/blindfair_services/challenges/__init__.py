"""A person's challenge of one decision: the modeler's proof, the outcome and the case."""
