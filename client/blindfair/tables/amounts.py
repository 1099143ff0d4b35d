"""Amounts as spreadsheets show them: $5 000, 12%, (300).

They stay as typed in the table, where they may be ids or the names of categories, and become
plain numbers only for whoever asks for numbers.
"""

import polars as pl

GAPS = "'’ \xa0\u2009\u202f"  # they group digits in every convention
CURRENCY = r"[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|BRL|SEK|NOK|DKK|PLN|kr|zł|Kč"

_WHOLE = f"[1-9][0-9]{{0,2}}(?:[{GAPS}][0-9]{{3}})+|[0-9]+"
_AMOUNT = (
    rf"^(?<open>[(+\-−])?(?:(?<before>{CURRENCY})\s?)?(?<sign>[(\-−])?"
    rf"(?<digits>(?:{_WHOLE})(?:\.[0-9]*)?|\.[0-9]+)(?<exponent>[eE][+-]?[0-9]+)?"
    rf"(?:\s?(?<after>{CURRENCY}|%))?(?<close>[\-)])?$"
)


def plain(texts: pl.Series) -> pl.Series:
    """Each amount as a plain number, and every other cell as it is.

    12% is 0.12, as in a workbook. Where a column mixes currencies, or percentages with other
    numbers, no cell changes.
    """
    parts = texts.str.extract_groups(_AMOUNT).struct.unnest()
    signs = parts.select(pl.concat_str("open", "sign", "close", ignore_nulls=True)).to_series()
    units = parts.select(pl.concat_str("before", "after", ignore_nulls=True)).to_series()
    negative = signs.is_in(["-", "−", "()"])
    is_amount = parts["digits"].is_not_null() & (negative | signs.is_in(["", "+"]))
    digits = parts["digits"].str.replace_all(f"[{GAPS}]", "") + parts["exponent"].fill_null("")

    unit = set(units.filter(is_amount).unique()) - {""}
    if len(unit) > 1:
        return texts
    if unit == {"%"}:
        if (is_amount & (units == "") & (digits.cast(pl.Float64, strict=False) != 0)).any():
            return texts
        fraction = (digits + "e-2").cast(pl.Float64, strict=False)  # 7 / 100 would not be 0.07
        digits = fraction.cast(pl.String).str.strip_suffix(".0")
    numbers = ("-" + digits).zip_with(negative, digits)
    return numbers.zip_with(is_amount & digits.is_not_null(), texts).alias(texts.name)
