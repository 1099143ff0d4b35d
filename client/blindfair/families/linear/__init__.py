"""Linear models. A scorecard is one whose columns are bins."""
