"""Any supported source as a labelled table."""

from typing import Any

import numpy as np
import pandas as pd


def read(source: Any) -> pd.DataFrame:
    if isinstance(source, np.ndarray):
        return pd.DataFrame(source, columns=[f"x{j}" for j in range(source.shape[1])])
    return source if isinstance(source, pd.DataFrame) else pd.read_csv(source)
