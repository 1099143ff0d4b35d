"""Other libraries' models, read into a model family."""
