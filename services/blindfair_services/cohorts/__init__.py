"""A cohort and all that hangs from it: terms, intake, shares, tables, ledger and erasure."""
