"""The curve, commitments, range proofs, shares and identities."""
