"""The secure score of a linear model or a scorecard."""
