"""Types and table access that the peers share."""

from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

IdArray = NDArray[np.int32]
FloatArray = NDArray[np.float32]
Tables = list[pl.LazyFrame]


def scan_table(lake: Path, table: str) -> pl.LazyFrame:
    return pl.scan_parquet(lake / "latest" / table / "*.parquet")
