"""What each method finds in the riboflavin data with its defaults, over 20 seeds."""

from collections import Counter
from functools import partial

import numpy as np
import polars as pl
from calibration import Table, as_it_is
from joint_inference import METHODS, read_riboflavin


def tally(values) -> str:
    return ", ".join(f"{value} ({count})" for value, count in Counter(values).most_common())


def row(name: str, seed: int) -> dict:
    x, y = read_riboflavin()
    options = {"scores": METHODS["desparsified"](x, y).scores} if name in ("desparsified", "bootstrap") else {}
    tables = [METHODS[name](x, y, seed=seed + run, **options).table for run in range(20)]
    if name == "stability":
        tables = [table.sort("selection_frequency", descending=True) for table in tables]
        column, found = "selection_frequency", pl.col("selected")
    else:
        tables = [table.sort("p_adjusted", "p_value") for table in tables]
        column, found = "p_adjusted", pl.col("p_adjusted") <= 0.05
    spread = np.quantile([table[column][0] for table in tables], [0, 0.5, 1])
    return {
        "First gene (seeds)": tally(table["variable"][0] for table in tables),
        "Its least / median / largest value": " / ".join(f"{value:.2g}" for value in spread),
        "Found (seeds)": tally(" and ".join(table.filter(found)["variable"]) or "nothing" for table in tables),
    }


TABLES = {"riboflavin": Table({name: partial(row, name) for name in METHODS}, as_it_is)}
