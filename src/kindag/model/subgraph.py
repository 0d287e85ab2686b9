"""A fit without some variables that have no edges."""

from dataclasses import replace

import numpy as np

from kindag.arrays import Bools
from kindag.model.fit import Fit
from kindag.model.records import Diagnostics


def only(fit: Fit, kept: Bools) -> Fit:
    """For a fit that has no draws, and no other record by variable than its diagnostics."""
    if kept.all():
        return fit
    graph, encoding, number = fit.graph, fit.graph.encoding, np.cumsum(kept) - 1
    encoding = replace(
        encoding,
        variables=tuple(name for name, stays in zip(graph.variables, kept, strict=True) if stays),
        centre=encoding.centre[kept],
        scale=encoding.scale[kept],
        two_valued={int(number[j]): values for j, values in encoding.two_valued.items() if kept[j]},
    )
    graph = replace(
        graph,
        encoding=encoding,
        source=number[graph.source],
        target=number[graph.target],
        curves=graph.curves._replace(source=number[graph.curves.source], target=number[graph.curves.target]),
        **{name: vars(graph)[name][..., kept] for name in ("intercept", "main_effects", "noise_variance", "loadings")},
    )
    chances, checks = fit.probabilities, fit.diagnostics
    return replace(
        fit,
        graph=graph,
        probabilities=chances and replace(chances, codes=chances.codes[np.ix_(kept, kept)]),
        diagnostics=checks and Diagnostics(*(np.array(column)[kept].tolist() for column in vars(checks).values())),
    )
