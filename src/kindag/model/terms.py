"""The table of terms: the columns that may explain a node. Only this module knows how they are numbered."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from kindag.arrays import Bools, Ints
from kindag.model.splines import N_BASIS


@dataclass(frozen=True)
class Terms:
    """A term is a basis function of a parent, times a modifier.

    Modifier 0 is the constant, and modifier c is the c-th covariate. Basis 0 is the parent itself; the `curved`
    variables have N_BASIS more, which no covariate modifies. A term's kind numbers its modifier and basis together.
    The first terms are the variables themselves, so a node's own column has the node's number.
    """

    n_variables: int
    n_modifiers: int = 1
    curved: tuple[int, ...] = ()  # ascending

    def __len__(self) -> int:
        return self.n_variables * self.n_modifiers + N_BASIS * len(self.curved)

    @property
    def n_kinds(self) -> int:
        return self.n_modifiers + N_BASIS * bool(self.curved)

    @cached_property
    def parent(self) -> Ints:
        lines = np.tile(np.arange(self.n_variables), self.n_modifiers)
        return np.append(lines, np.repeat(np.array(self.curved, int), N_BASIS))

    @cached_property
    def kind(self) -> Ints:
        lines = np.repeat(np.arange(self.n_modifiers), self.n_variables)
        return np.append(lines, np.tile(self.n_modifiers + np.arange(N_BASIS), len(self.curved)))

    @cached_property
    def modifier(self) -> Ints:
        return np.where(self.kind < self.n_modifiers, self.kind, 0)

    @cached_property
    def basis(self) -> Ints:
        return np.maximum(self.kind - self.n_modifiers + 1, 0)

    @cached_property
    def column(self) -> Ints:
        """Each term's place in a table of the variables, followed by the basis functions of each curved one."""
        return np.where(self.basis > 0, self.n_variables - 1 + np.cumsum(self.basis > 0), self.parent)

    @cached_property
    def of_parent(self) -> Ints:
        """Variables x kinds: the terms' numbers, and -1 where there is none."""
        numbers = np.full((self.n_variables, self.n_kinds), -1)
        numbers[self.parent, self.kind] = np.arange(len(self))
        return numbers

    def reordered(self, variables: Ints) -> "Terms":
        """The table of the variables taken in this order."""
        return (
            replace(self, curved=tuple(np.flatnonzero(np.isin(variables, self.curved)).tolist()))
            if self.curved
            else self
        )

    def permuted(self, variables: Ints) -> Ints:
        """For each term of the `reordered` table, its number in this one."""
        other = self.reordered(variables)
        return self.of_parent[variables[other.parent], other.kind]

    def numbers_of(self, other: "Terms") -> Ints:
        """For each term of a table with fewer curved variables, its number in this one."""
        return self.of_parent[other.parent, other.kind]

    def split(self, per_term: np.ndarray) -> np.ndarray:
        """The last axis as two: kinds x parents, with zeros where there is no term."""
        shape = (*per_term.shape[:-1], self.n_kinds, self.n_variables)
        if not self.curved:
            return per_term.reshape(shape)
        table = np.zeros(shape, per_term.dtype)
        table[..., self.kind, self.parent] = per_term
        return table

    def merge(self, per_kind_and_parent: Any) -> np.ndarray:
        """The inverse of `split`. An axis of length one is repeated."""
        leading = np.shape(per_kind_and_parent)[:-2]
        table = np.broadcast_to(per_kind_and_parent, (*leading, self.n_kinds, self.n_variables))
        return table[..., self.kind, self.parent] if self.curved else table.reshape(*leading, len(self))

    def joined(self, selected: Bools) -> Bools:
        """From nodes x terms to nodes x parents: whether any of the parent's terms is selected."""
        return np.logical_or.reduce(self.split(selected), 1)

    def mirrored(self, per_node_and_term: np.ndarray) -> np.ndarray:
        """Nodes x terms, with cause and effect swapped."""
        return self.merge(self.split(per_node_and_term).transpose(2, 1, 0))
