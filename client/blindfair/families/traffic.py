"""What the steps of a secure score send, in bytes, for estimates of a certification's size."""

GATE = 25
CHECKED_BIT = 6  # a wire's part in the product check
COMMITTED_BIT = 37  # its transfer, and its part in the link check
ROW = 400  # a row's answers, and its part in the counts
_TRANSFER, _DIGIT_BITS = 4, 4


def secret_sum(width: int, inputs: int, weight_bits: int) -> float:
    """One row's Σ weight·input: the digit products, then the adder and the check."""
    products = sum(width - place for place in range(0, weight_bits, _DIGIT_BITS)) / 8
    return inputs * products + width * (_TRANSFER + GATE + CHECKED_BIT)
