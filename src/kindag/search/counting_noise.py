"""The Poisson noise in transformed counts.

A parent that is measured with noise does not quite separate its children, which leaves faint false edges. So terms are
selected on a Gram matrix without most of that noise. The weights are then fitted to the values as they are.
"""

from dataclasses import replace

import numpy as np
from sklearn.utils.extmath import randomized_svd

from kindag.regression.least_squares import invert
from kindag.scores.statistics import Statistics

MOST = 0.75  # of that noise, and of the variance in any direction; sampling error would rule what is left


def denoised(statistics: Statistics) -> Statistics:
    """Sampling error stays as large as it was, so each pair holds less information than the smaller variances say."""
    if not statistics.counting.any() or statistics.free_rows <= len(statistics.terms):
        return statistics
    gram, p, root = statistics.gram.copy(), statistics.n_variables, np.sqrt(statistics.counting)
    shares = invert(gram + np.diag(~statistics.usable * gram.diagonal().max()))[:p, :p] * root * root[:, None]
    taken = MOST / max(randomized_svd(shares, 1, random_state=0)[1][0], 1.0)
    gram[range(p), range(p)] -= taken * statistics.counting
    reliability = 1 - taken * shares.diagonal()
    information = statistics.pair_information * np.outer(reliability, reliability)
    return replace(statistics, gram=gram, pair_information=information, counting=0 * root)
