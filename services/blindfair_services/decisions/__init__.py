"""The modeler's decisions: making, signing and logging them."""
