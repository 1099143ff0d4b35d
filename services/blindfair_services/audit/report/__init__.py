"""From an audit's noisy counts to its report. Both parties work this out in the clear."""
