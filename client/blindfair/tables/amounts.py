"""Amounts as spreadsheets show them: $5 000, 12%, (300).

They stay as typed in the table, where they may be ids or the names of categories, and become
plain numbers only for whoever asks for numbers.
"""

import polars as pl

from blindfair.numerals import AMOUNT, GAPS


def plain(texts: pl.Series, any_units: bool) -> pl.Series:
    """Each amount as a plain number, and every other cell as it is. 12% is 0.12, as in a workbook.

    Unless `any_units`, no cell changes where a column mixes currencies, or percentages with other
    numbers. No cell's number depends on another cell.
    """
    parts = texts.str.extract_groups(AMOUNT).struct.unnest()
    signs = parts.select(pl.concat_str("open", "sign", "close", ignore_nulls=True)).to_series()
    units = parts.select(pl.concat_str("before", "after", ignore_nulls=True)).to_series()
    negative = signs.is_in(["-", "−", "()"])
    is_amount = parts["digits"].is_not_null() & (negative | signs.is_in(["", "+"]))
    digits = parts["digits"].str.replace_all(f"[{GAPS}]", "") + parts["exponent"].fill_null("")

    unit = set(units.filter(is_amount).unique()) - {""}
    bare = is_amount & (units == "") & (digits.cast(pl.Float64, strict=False) != 0)
    if not any_units and (len(unit) > 1 or ("%" in unit and bare.any())):
        return texts
    if "%" in unit:
        fraction = (digits + "e-2").cast(pl.Float64, strict=False)  # 7 / 100 would not be 0.07
        digits = fraction.cast(pl.String).str.strip_suffix(".0").zip_with(units == "%", digits)
    numbers = ("-" + digits).zip_with(negative, digits)
    return numbers.zip_with(is_amount & digits.is_not_null(), texts).alias(texts.name)
