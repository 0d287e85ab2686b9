"""What was fitted, what was found and what to be careful about, in plain sentences."""

from functools import partial

import numpy as np

from kindag.model.encoding import Feature
from kindag.model.fit import Fit
from kindag.model.graph import Graph
from kindag.names import counted, listed

LIKELY = 0.9
FACTORS_NAMED = 5

_listed = partial(listed, quote=False)


def summary_sentences(fit: Fit) -> list[str]:
    """The findings, then the notes that each stage of the fit left."""
    return [*finding_sentences(fit), *fit.notes]


def finding_sentences(fit: Fit) -> list[str]:
    of_graph = (part(fit.graph) for part in (_found, _curved, _modulated, _point))
    return list(filter(None, [_fitted(fit), *of_graph, _helped(fit), _hidden(fit), _likely(fit)]))


def _fitted(fit: Fit) -> str:
    graph, sizes, variables = fit.graph, fit.sizes, counted(len(fit.graph.variables), "variable")
    if sizes is None:
        return f"This is a graph of {variables}."
    text = f"Fitted {variables} by {fit.method} on {counted(sizes.rows[0], 'row')}"
    if graph.encoding.subject is not None:
        text += f" from {counted(sizes.subjects[0], 'subject')}"
    if count := len(sizes.rows) - 1:
        studies = "1 auxiliary study" if count == 1 else f"{count} auxiliary studies"
        text += f", with {studies} of {counted(int(sizes.rows[1:].sum()), 'row')}{' in all' if count > 1 else ''}"
    # What varies only in other studies, such as a covariate's extra level, has a note of its own.
    if adjusted := list(dict.fromkeys(f.column for f in graph.encoding.nuisance if f.low < f.high)):
        text += f", adjusting for {_listed(adjusted)}"
    return text + "."


def _found(graph: Graph) -> str:
    edges, decided = len(graph.source), int(graph.oriented.sum())
    if not edges:
        return "The graph has no edges."
    text = f"The graph has {counted(edges, 'edge')} in {counted(len(graph.layers()), 'layer')}."
    if decided == edges:
        return f"{text} Every direction is decided."
    if not decided:
        return f"{text} No direction is decided: each edge could point the other way."
    return f"{text} The direction is decided for {decided:,}; the other {edges - decided:,} could point either way."


def _curved(graph: Graph) -> str | None:
    if not (count := len(graph.curves.source)):
        return None
    return f"{counted(count, 'edge')} {'is' if count == 1 else 'are'} curved; a curve's weight is its average slope."


def _hidden(fit: Fit) -> str | None:
    if not (count := len(fit.graph.loadings)):
        return None
    text = f"The edges are free of {counted(count, 'hidden factor')}"
    if (record := fit.factors) is None:
        return text + "."
    each = []
    for name, share, acting, column, explained in zip(*vars(record).values(), strict=True):
        local = f", acts on {acting:,} variables" if acting < len(fit.graph.variables) / 2 else ""
        each.append(
            f"{name} ({share:.0%}{local}" + (f", tracks '{column}' with R² {explained:.2f})" if column else ")")
        )
    shown = [part for k, part in enumerate(each) if k < FACTORS_NAMED or record.tracks[k]]
    rest = f", and {count - len(shown)} more" if count > len(shown) else ""
    verb = "carries" if count == 1 else "carry"
    return f"{text}, which {verb} {record.variance_share.sum():.0%} of the variance: {', '.join(shown)}{rest}."


def _modulated(graph: Graph) -> str | None:
    if not (features := graph.encoding.covariates):
        return None
    slopes = graph.coefficients[:, 1:] != 0
    if not slopes.any():
        return f"No edge was found to change with the covariates ({_listed([feature.name for feature in features])})."
    counts = slopes.sum(0)
    each = [f"{features[c].name} ({counts[c]:,})" for c in np.argsort(-counts, kind="stable") if counts[c]]
    return f"The strength of {counted(int(slopes.any(1).sum()), 'edge')} changes with a covariate: {_listed(each)}."


def _point(graph: Graph) -> str | None:
    if not graph.coefficients[:, 1:].any():
        return None
    if not graph.point.any():
        return "Weights are given at the target's mean covariates."
    columns: dict[str, list[tuple[Feature, float]]] = {}
    for feature, offset in zip(graph.encoding.covariates, graph.point, strict=True):
        columns.setdefault(feature.column, []).append((feature, round(feature.centre + offset, 10)))
    moved = {feature.column for feature, offset in zip(graph.encoding.covariates, graph.point, strict=True) if offset}
    chosen = [_setting(graph, name, values) for name, values in columns.items() if name in moved]
    rest = ", and at the target's mean otherwise" if len(chosen) < len(columns) else ""
    return f"Weights are given at {_listed(chosen)}{rest}."


def _setting(graph: Graph, column: str, values: list[tuple[Feature, float]]) -> str:
    """A number, a level, or a mixture of levels."""
    if column not in graph.encoding.levels:
        return f"{column} = {values[0][1]:.4g}"
    shares = {graph.encoding.levels[column][0]: round(1 - sum(share for _, share in values), 9)}
    shares |= {str(feature.level): share for feature, share in values}
    parts = [level if share == 1 else f"{share:.0%} {level}" for level, share in shares.items() if share]
    return f"{column} = {' + '.join(parts)}"


def _helped(fit: Fit) -> str | None:
    if not (graph := fit.graph).study_names:
        return None
    counts = graph.borrowed.sum(0)
    if not counts.any():
        return "No edge was borrowed from the auxiliary studies."
    helpers = [f"{graph.study_names[k]} ({counts[k]:,})" for k in np.argsort(-counts, kind="stable") if counts[k]]
    text = f"Other studies helped with {counted(int(graph.borrowed.any(1).sum()), 'edge')}: {_listed(helpers)}."
    if fit.own_evidence is not None:
        text += (
            f" The target's own rows hold {np.median(fit.own_evidence.share):.0%} of the evidence for a typical edge."
        )
    unused = [name for name, edges in zip(graph.study_names, counts, strict=True) if not edges]
    return f"{text} No edge was borrowed from {_listed(unused)}." if unused else text


def _likely(fit: Fit) -> str | None:
    graph = fit.graph
    if fit.probabilities is None or fit.resampling is None or not len(graph.source):
        return None
    likely = int((fit.probabilities.links(graph.source, graph.target) >= LIKELY).sum())
    verb, draws = "has" if likely == 1 else "have", counted(fit.resampling.resamples[0], "draw")
    return f"Over {draws}, {counted(likely, 'link')} {verb} a probability of at least {LIKELY:.0%}."
