"""The table of terms: the columns that may explain a node. Only this module knows how they are numbered."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from kindag.arrays import Bools, Ints


@dataclass(frozen=True)
class Terms:
    """A term is a parent times a modifier. Modifier 0 is the constant, and modifier c is the c-th covariate.

    The first terms are the variables themselves, so a node's own column has the node's number.
    """

    n_variables: int
    n_modifiers: int = 1

    def __len__(self) -> int:
        return self.n_variables * self.n_modifiers

    @cached_property
    def parent(self) -> Ints:
        return np.tile(np.arange(self.n_variables), self.n_modifiers)

    @cached_property
    def modifier(self) -> Ints:
        return np.repeat(np.arange(self.n_modifiers), self.n_variables)

    @cached_property
    def is_slope(self) -> Bools:
        return self.modifier > 0

    @cached_property
    def of_parent(self) -> Ints:
        """Variables x modifiers: the terms' numbers."""
        return np.ascontiguousarray(np.arange(len(self)).reshape(self.n_modifiers, -1).T)

    def permuted(self, variables: Ints) -> Ints:
        """For each term of the variables taken in this order, its number in their present order."""
        return self.of_parent[variables[self.parent], self.modifier]

    def split(self, per_term: np.ndarray) -> np.ndarray:
        """The last axis as two: modifiers x parents."""
        return per_term.reshape(*per_term.shape[:-1], self.n_modifiers, self.n_variables)

    def merge(self, per_modifier_and_parent: Any) -> np.ndarray:
        """The inverse of `split`. An axis of length one is repeated."""
        leading = np.shape(per_modifier_and_parent)[:-2]
        whole = np.broadcast_to(per_modifier_and_parent, (*leading, self.n_modifiers, self.n_variables))
        return whole.reshape(*leading, len(self))

    def joined(self, selected: Bools) -> Bools:
        """From nodes x terms to nodes x parents: whether any of the parent's terms is selected."""
        return np.logical_or.reduce(self.split(selected), 1)

    def mirrored(self, per_node_and_term: np.ndarray) -> np.ndarray:
        """Nodes x terms, with cause and effect swapped."""
        return self.merge(self.split(per_node_and_term).transpose(2, 1, 0))
