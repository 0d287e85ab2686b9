"""A fit's records as tables."""

from dataclasses import fields

import pandas as pd

from kindag.model.fit import RECORDS, Fit


def record_tables(fit: Fit) -> dict[str, pd.DataFrame]:
    """Every record that the fit kept, by name."""
    tables = {name: record_table(fit, name) for name in RECORDS if vars(fit)[name] is not None}
    if (draws := fit.draws) is not None:
        names = ["baseline", *(f"slope_{feature.name}" for feature in fit.graph.encoding.covariates)]
        edges = {"resample": draws.number, "source": draws.source, "target": draws.target, "oriented": draws.oriented}
        tables["resamples"] = pd.DataFrame(edges | dict(zip(names, draws.coefficients.T, strict=True)))
    return tables


def record_table(fit: Fit, name: str) -> pd.DataFrame:
    """It has no rows if the fit made no such record."""
    record = vars(fit)[name]
    if record is None:
        return pd.DataFrame(columns=[column.name for column in fields(RECORDS[name])])
    return pd.DataFrame(vars(record))
