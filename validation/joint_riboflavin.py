"""What each method finds in the riboflavin data with its defaults, over 20 seeds.

python validation/joint_riboflavin.py RIBOFLAVIN_FOLDER
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
from calibration import markdown
from joint_inference import METHODS, read_riboflavin


def tally(values) -> str:
    return ", ".join(f"{value} ({count})" for value, count in Counter(values).most_common())


def main() -> None:
    x, y = read_riboflavin(Path(sys.argv[1]))
    scores, rows = METHODS["desparsified"](x, y).scores, []
    for name, method in METHODS.items():
        options = {"scores": scores} if name in ("desparsified", "bootstrap") else {}
        tables = [method(x, y, seed=seed, **options).table for seed in range(20)]
        if name == "stability":
            tables = [table.sort("selection_frequency", descending=True) for table in tables]
            column, found = "selection_frequency", pl.col("selected")
        else:
            tables = [table.sort("p_adjusted", "p_value") for table in tables]
            column, found = "p_adjusted", pl.col("p_adjusted") <= 0.05
        spread = " / ".join(f"{q:.2g}" for q in np.quantile([table[column][0] for table in tables], [0, 0.5, 1]))
        findings = (" and ".join(table.filter(found)["variable"]) or "nothing" for table in tables)
        rows.append([name, tally(table["variable"][0] for table in tables), spread, tally(findings)])
    print(markdown(["Method", "First gene (seeds)", "Its least / median / largest value", "Found (seeds)"], rows))


if __name__ == "__main__":
    main()
