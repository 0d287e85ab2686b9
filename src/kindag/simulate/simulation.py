"""What a simulation returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from kindag.api.dag import DAG
from kindag.errors import InputError


@dataclass(frozen=True, eq=False)
class Simulation:
    """The tables to pass to `kindag.learn`, and the graphs that produced them."""

    target: pd.DataFrame
    auxiliary: dict[str, pd.DataFrame]
    truth: DAG
    auxiliary_truth: dict[str, DAG] = field(default_factory=dict)
    covariates: tuple[str, ...] = ()  # columns of the tables that are not nodes

    @classmethod
    def of(
        cls,
        target: pd.DataFrame,
        truth: DAG,
        others: Mapping[str, tuple[pd.DataFrame, DAG]],
        covariates: tuple[str, ...] = (),
    ) -> "Simulation":
        tables = {name: table for name, (table, _) in others.items()}
        return cls(target, tables, truth, {name: dag for name, (_, dag) in others.items()}, covariates)

    @property
    def order(self) -> list[str]:
        """A true order of the variables, causes first."""
        return [name for layer in reversed(self.truth.layers) for name in layer]


def check_sizes(p: int, rows: int, *settings: float) -> None:
    if p < 2 or rows < 1 or min(settings) < 0:
        raise InputError("A simulation needs two variables, a row in each study and no negative setting.")
