"""Several studies' or subjects' graphs as tables and sentences."""

from dataclasses import replace

import numpy as np
import pandas as pd

from kindag.analysis.each import Each, OwnFit
from kindag.model.edge_lookup import find_edges
from kindag.model.graph import Graph
from kindag.names import counted, listed
from kindag.view.summary import summary_sentences
from kindag.view.tables import edge_table

CHANGES = "lacks", "added", "reversed", "weight"


def every_edge(each: Each, kind: str) -> pd.DataFrame:
    """The edge tables one after the other. The first column, named `kind`, says whose."""
    return _joined({name: edge_table(own.fit) for name, own in each.members.items()}, kind)


def departure_table(each: Each, kind: str) -> pd.DataFrame:
    return _joined({name: _departures(own, each.common.graph) for name, own in each.members.items()}, kind)


def _joined(tables: dict[str, pd.DataFrame], kind: str) -> pd.DataFrame:
    return pd.concat(tables, names=[kind, None]).reset_index(0).reset_index(drop=True)


def _departures(member: OwnFit, common: Graph) -> pd.DataFrame:
    own, p = member.fit.graph, len(common.variables)
    common = replace(common, point=own.point)
    same, turned = find_edges(common, own.source, own.target), find_edges(common, own.target, own.source)
    usual = np.append(common.edge_weights, 0.0)[np.maximum(same, turned)]
    changed = (same < 0) | ((member.shared < 0.5) & (np.abs(own.edge_weights - usual) > own.edge_errors))
    lacked = ~np.isin(np.arange(len(common.source)), [same, turned])
    lacked &= member.measured[common.source] & member.measured[common.target]
    source, target = (
        np.append(a[lacked], b[changed]) for a, b in ((common.source, own.source), (common.target, own.target))
    )

    joined, none = member.links[own.source, own.target], np.zeros(lacked.sum())
    reversal = (
        np.where(own.oriented, 1.0, 0.5)
        if member.fit.probabilities is None
        else member.fit.probabilities.edges[own.source, own.target]
    )
    change = np.select([same >= 0, turned >= 0], [3, 2], 1)
    chance = np.select([same >= 0, turned >= 0], [1 - member.shared, reversal], joined)
    names = pd.array(common.variables, dtype=str)
    columns = {
        "source": names[source],
        "target": names[target],
        "change": pd.array(CHANGES, dtype=str)[np.append(none.astype(int), change[changed])],
        "probability": np.append(1 - member.links[common.source, common.target][lacked], chance[changed]),
        "weight": np.append(none, own.edge_weights[changed]),
        "std_error": np.append(none + np.nan, own.edge_errors[changed]),
        "common_weight": np.append(common.edge_weights[lacked], usual[changed]),
    }
    return pd.DataFrame(columns).iloc[np.argsort(source * p + target, kind="stable")]


def each_sentences(each: Each, kind: str, departures: pd.DataFrame) -> list[str]:
    """Those on the common graph come last."""
    plural, sizes = {"study": "studies"}.get(kind, f"{kind}s"), [len(m.fit.graph.source) for m in each.members.values()]
    edges = counted(sizes[0], "edge") if min(sizes) == max(sizes) else f"{min(sizes):,} to {max(sizes):,} edges"
    sentences = [f"Fitted the graphs of {len(sizes):,} {plural}, each helped by the rest. They have {edges}."]
    if departures.empty:
        sentences.append("None departs from the common graph.")
    else:
        by_member, by_change = departures[kind].value_counts(), departures["change"].value_counts()
        words = {"lacks": "lacked", "added": "added", "reversed": "reversed", "weight": "with another weight"}
        kinds = ", ".join(f"{by_change[change]:,} {words[change]}" for change in CHANGES if change in by_change)
        most = listed([f"{name} ({count:,})" for name, count in by_member.items()], quote=False)
        sentences.append(f"Edges that depart from the common graph: {kinds}. They are in {most}.")
    return [*sentences, "The common graph:", *summary_sentences(each.common)]
