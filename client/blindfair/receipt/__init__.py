"""Receipts for single decisions, and the outcomes of challenging them."""

from blindfair.receipt.statement import CHECKS, CLOCK_SKEW, Receipt, verify_receipt

__all__ = ["CHECKS", "CLOCK_SKEW", "Receipt", "verify_receipt"]
