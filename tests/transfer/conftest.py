import numpy as np
import pandas as pd
import pytest

from kindag.data.preparation import prepare_studies
from kindag.scores.design import Design
from kindag.scores.statistics import statistics_of
from kindag.search.solution import Solution
from kindag.simulate import graphs


class Related:
    """Studies of one random graph, or of changed ones. Weights have row = cause, and causes come first."""

    def __init__(self, seed, p=20):
        self.rng = np.random.default_rng(seed)
        self.weights = graphs.weighted(np.triu(self.rng.random((p, p)) < 3 / p, 1), self.rng, 0.4, 0.8)
        self.names = [f"x{j}" for j in range(p)]

    def rows(self, n, weights=None):
        weights = self.weights if weights is None else weights
        noise = self.rng.uniform(-1, 1, (n, len(weights)))
        return pd.DataFrame(noise @ np.linalg.inv(np.eye(len(weights)) - weights), columns=self.names)

    def changed(self, *cells):
        weights = self.weights.copy()
        for source, target, value in cells:
            weights[source, target] = value
        return weights

    def odd(self):
        """Weights that lack one edge and have two more, and those three pairs."""
        lacked = tuple(self.rng.choice(np.argwhere(self.weights)))
        private = [tuple(pair) for pair in self.rng.choice(np.argwhere(np.triu(self.weights == 0, 1)), 2, False)]
        return self.changed((*lacked, 0), *((*pair, 0.5) for pair in private)), lacked, private

    def labelled(self, weights=None):
        return pd.DataFrame(self.weights if weights is None else weights, self.names, self.names)

    @property
    def graph(self):
        return Solution(np.arange(len(self.names))).selecting(self.weights.T != 0)

    def statistics(self, *tables):
        studies = prepare_studies(tables[0], list(tables[1:])).all
        return [statistics_of(Design(study), np.arange(len(self.names)), k) for k, study in enumerate(studies)]


@pytest.fixture
def related():
    return Related
