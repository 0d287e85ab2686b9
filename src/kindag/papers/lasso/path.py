"""Follow the solution of all nodes from one penalty to the next."""

from collections.abc import Iterator

import numpy as np

from kindag.arrays import Bools, Floats, Ints
from kindag.data.constraints import Constraints
from kindag.papers.lasso import directions, working_set
from kindag.papers.lasso.descent import noise_scale
from kindag.papers.lasso.scaled_design import ScaledDesign
from kindag.papers.lasso.working_set import FREE, REQUIRED, WorkingSet
from kindag.runtime.jobs import checkpoint
from kindag.scores.design import CHUNK_CELLS

NODES_PER_CALL, PAIRS_PER_CALL = 25, 2000  # kernels return often, so that Ctrl-C works
MAX_ROUNDS = 100
EMPTYING_PENALTY = 1e6


class OrderedPath:
    """With a known order the nodes are separate problems, each ½‖residual‖² + penalty ‖beta‖₁ on scaled terms."""

    separable = True

    def __init__(self, scaled: ScaledDesign, constraints: Constraints, tol: float, barred: Bools | None = None) -> None:
        """`barred` (nodes x terms) marks single terms that may not enter."""
        self.scaled, self.constraints, self.tol, self.barred = scaled, constraints, tol, barred
        self.converged = True
        self.n_nodes = p = scaled.design.n_variables
        self.roles = np.ascontiguousarray(constraints.allowed.T * np.int8(FREE))
        nodes, parents = (np.ascontiguousarray(index) for index in np.nonzero(constraints.required.T))
        self.roles[nodes, parents] = REQUIRED
        starts = np.searchsorted(nodes, np.arange(p + 1))
        cross = working_set.cross_products(scaled.products, nodes, parents)
        self.working = WorkingSet(starts, parents, np.zeros(len(nodes)), np.zeros(len(nodes), bool), cross)
        self._solve(np.arange(p), EMPTYING_PENALTY)
        largest = self._screen(np.arange(p), EMPTYING_PENALTY)[1]
        self.largest_penalty = float(np.max(largest / self._noise(0.0)))

    def advance(self, penalty: float, nodes: Ints | None = None) -> None:
        """Solve at this penalty, starting from the present solution. Nodes that are not named stay as they are."""
        nodes = np.arange(self.n_nodes) if nodes is None else nodes
        for _ in range(MAX_ROUNDS):
            self._solve(nodes, penalty)
            unsettled = self._screen(nodes, penalty)[0]
            if not unsettled.any():
                return
            nodes = nodes[unsettled] if self.separable else nodes
        self.converged = False

    def equation(self, node: int) -> tuple[Ints, Floats]:
        """The node's nonzero or required terms, and their coefficients."""
        starts, terms, beta, penalised, _ = self.working
        slots = slice(starts[node], starts[node + 1])
        kept = (beta[slots] != 0) | ~penalised[slots]
        return terms[slots][kept], beta[slots][kept]

    def equations(self) -> tuple[Ints, Ints, Floats]:
        """The same for all nodes at once, with the node of each term first."""
        kept = (self.working.beta != 0) | ~self.working.penalised
        return self._owners()[kept], self.working.terms[kept], self.working.beta[kept]

    def _noise(self, penalty: float) -> Floats:
        return np.ones(self.n_nodes)

    def _owners(self) -> Ints:
        return np.repeat(np.arange(self.n_nodes), np.diff(self.working.starts))

    def _solve(self, nodes: Ints, penalty: float) -> None:
        for part in _parts(nodes, NODES_PER_CALL):
            violation = working_set.solve_nodes(self.scaled.products, self.working, part, penalty, self.tol)
            self.converged &= violation <= self.tol

    def _gradients(self, nodes: Ints) -> Floats:
        gradients = self.scaled.gradients(nodes, self.working.starts, self.working.terms, self.working.beta)
        return gradients if self.barred is None else gradients * ~self.barred[nodes]

    def _screen(self, nodes: Ints, penalty: float) -> tuple[Bools, Floats]:
        """Check all terms of these nodes, and renew their working sets."""
        old, design, limits = self.working, self.scaled.design, penalty * self._noise(penalty)
        width = max(len(design.terms), 0 if self.scaled.has_gram else design.modifiers.size)
        results = [
            working_set.choose_terms(
                old, part, self._gradients(part), design.terms.of_parent, self.roles, limits, self.tol
            )
            for part in _parts(nodes, max(CHUNK_CELLS // width, 1))
        ]
        counts, chosen, slots, unsettled, largest = map(np.concatenate, zip(*results, strict=True))

        sizes, renewed = np.diff(old.starts), np.zeros(self.n_nodes, bool)
        renewed[nodes] = True
        untouched = np.flatnonzero(np.repeat(~renewed, sizes))
        sizes[nodes] = counts
        fresh = np.repeat(renewed, sizes)
        origin, terms = np.empty((2, len(fresh)), np.intp)
        origin[fresh], origin[~fresh] = slots, untouched
        terms[fresh], terms[~fresh] = chosen, old.terms[untouched]
        # A new term has the origin -1, which picks the appended value.
        beta, penalised, cross = (np.append(a, new)[origin] for a, new in zip(old[2:], (0.0, True, 0.0), strict=True))
        self.working = WorkingSet(np.append(0, np.cumsum(sizes)), terms, beta, penalised, cross)
        new = origin < 0
        cross[new] = working_set.cross_products(self.scaled.products, self._owners()[new], terms[new])
        return unsettled, largest


class UnorderedPath(OrderedPath):
    """Without one, the sum over nodes of log σ + ½‖residual‖² / σ² + penalty ‖beta‖₁ / σ, over acyclic graphs.

    Only a likelihood with each node's own σ can compare the two directions of an edge.
    """

    separable = False

    def __init__(self, scaled: ScaledDesign, constraints: Constraints, tol: float, barred: Bools | None = None) -> None:
        later, earlier = np.nonzero(constraints.precedes.T)
        p = scaled.design.n_variables
        self.precedence = directions.Precedence(np.searchsorted(later, np.arange(p + 1)), earlier.copy())
        self.fits = np.tile([1.0, 0.0], (p, 1))
        super().__init__(scaled, constraints, tol, barred)

    def _noise(self, penalty: float) -> Floats:
        return np.array([noise_scale(residual, size, penalty) for residual, size in self.fits.tolist()])

    def _solve(self, nodes: Ints, penalty: float) -> None:
        products, working, pairs = self.scaled.products, self.working, self._pairs()
        for _ in range(MAX_ROUNDS):
            for part in _parts(nodes, NODES_PER_CALL):
                violation = directions.refine_nodes(products, working, self.fits, part, penalty, self.tol)
                self.converged &= violation <= self.tol
            changes = sum(
                directions.update_pairs(products, working, self.precedence, self.fits, part, penalty, self.tol)
                for part in _parts(pairs, PAIRS_PER_CALL)
            )
            if not changes:
                return
        self.converged = False

    def _pairs(self) -> Ints:
        """The pairs with working terms, the most correlated first: they should settle before cycles can block them."""
        p, owners = self.n_nodes, self._owners()
        parents = self.scaled.terms.parent[self.working.terms]
        ids, pair_of_slot = np.unique(
            np.minimum(owners, parents) * p + np.maximum(owners, parents), return_inverse=True
        )
        strength = np.zeros(len(ids))
        np.maximum.at(strength, pair_of_slot, np.abs(self.working.cross))
        low, high = np.divmod(ids[np.argsort(-strength.round(9), kind="stable")], p)
        effects, causes, keys = np.column_stack([high, low]), np.column_stack([low, high]), owners * p + parents
        wanted = effects * p + causes
        return np.stack([effects, keys.searchsorted(wanted), keys.searchsorted(wanted, "right")], axis=2)


def start_path(scaled: ScaledDesign, constraints: Constraints, tol: float, barred: Bools | None = None) -> OrderedPath:
    """The path at its start, where only required edges exist."""
    return (UnorderedPath if constraints.order is None else OrderedPath)(scaled, constraints, tol, barred)


def _parts(items: Ints, size: int) -> Iterator[Ints]:
    for start in range(0, len(items), size):
        checkpoint()
        yield items[start : start + size]
