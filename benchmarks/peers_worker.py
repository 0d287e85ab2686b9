"""One peer's fit. It runs in the peers' environment, without kindag; see peers.py.

Each learner imports its package and returns the fit as a function, so that imports are not timed.
"""

import json
import resource
import signal
import sys
import time

import numpy as np


def direct_lingam(tables):
    from lingam import DirectLiNGAM

    return lambda: _with_few_rows(DirectLiNGAM)().fit(tables[0]).adjacency_matrix_.T


def high_dim_lingam(tables):
    from lingam import HighDimDirectLiNGAM

    return lambda: HighDimDirectLiNGAM().fit(tables[0] - tables[0].mean(0)).adjacency_matrix_.T


def multi_group_lingam(tables):
    from lingam import MultiGroupDirectLiNGAM

    return lambda: _with_few_rows(MultiGroupDirectLiNGAM)().fit(tables).adjacency_matrices_[0].T


def flop(tables, restarts=20):
    import flopsearch

    return lambda: flopsearch.flop(tables[0], 2.0, restarts=restarts) != 0


def pc(tables, alpha=0.01):
    from causallearn.search.ConstraintBased.PC import pc as search

    # causal-learn marks the tail of an edge from i to j by -1 at [i, j].
    return lambda: search(tables[0], alpha, show_progress=False).G.graph == -1


def mmhc(tables):
    import pandas as pd
    import pybnesian as bn

    frame = pd.DataFrame(tables[0]).rename(columns=str)

    def fit():
        network = bn.MMHC().estimate(bn.LinearCorrelation(frame), bn.ArcOperatorSet(), bn.BIC(frame))
        matrix = np.zeros((frame.shape[1],) * 2)
        for cause, effect in network.arcs():
            matrix[int(cause), int(effect)] = 1
        return matrix

    return fit


def _with_few_rows(model):
    """lingam's pruning raises an error unless there are more rows than predecessors. Its high-dimensional class
    then prunes by cross-validation, so lend that step to the others."""
    from lingam import HighDimDirectLiNGAM

    class Model(model):
        _predict_adaptive_lasso = HighDimDirectLiNGAM._predict_adaptive_lasso

        def _estimate_adjacency_matrix(self, X, prior_knowledge=None):
            if X.shape[0] <= X.shape[1]:
                return HighDimDirectLiNGAM._estimate_adjacency_matrix2(self, X)
            return super()._estimate_adjacency_matrix(X, prior_knowledge)

    return Model


LEARNERS = {f.__name__: f for f in (direct_lingam, high_dim_lingam, multi_group_lingam, flop, pc, mmhc)}

if __name__ == "__main__":
    job, given, found = json.loads(sys.argv[1]), sys.argv[2], sys.argv[3]
    resource.setrlimit(resource.RLIMIT_DATA, (job["bytes"], job["bytes"]))
    fit = LEARNERS[job["name"]](list(np.load(given).values()), **job["options"])
    signal.setitimer(signal.ITIMER_PROF, job["seconds"])  # counts CPU time; its signal ends the process
    start = time.process_time()
    matrix = fit()
    np.savez(found, matrix=np.asarray(matrix, float), seconds=time.process_time() - start)
