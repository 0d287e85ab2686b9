"""What a simulation returns."""

from dataclasses import dataclass, field

import pandas as pd

from kindag.api.dag import DAG


@dataclass(frozen=True, eq=False)
class Simulation:
    """The tables to pass to `kindag.learn`, and the graphs that produced them."""

    target: pd.DataFrame
    auxiliary: dict[str, pd.DataFrame]
    truth: DAG
    auxiliary_truth: dict[str, DAG] = field(default_factory=dict)
    covariates: tuple[str, ...] = ()  # columns of the tables that are not nodes

    @property
    def order(self) -> list[str]:
        """A true order of the variables, causes first."""
        return [name for layer in reversed(self.truth.layers) for name in layer]
