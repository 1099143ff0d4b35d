"""Receipts for single decisions, and the outcomes of challenging them."""

from blindfair.receipt.statement import CLOCK_SKEW, Receipt, UnprovenError
from blindfair.receipt.verification import CHECKS, verify_receipt

__all__ = ["CHECKS", "CLOCK_SKEW", "Receipt", "UnprovenError", "verify_receipt"]
