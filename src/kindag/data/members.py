"""The studies or subjects that each get a graph."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from kindag.data.data_order import with_subjects_in_order
from kindag.data.limits import MIN_ROWS
from kindag.data.preparation import load_with_roles, prepare_studies
from kindag.data.screening import screen_target
from kindag.data.stacking import stacked
from kindag.data.studies import Studies
from kindag.errors import InputError
from kindag.names import as_names, folded, label, listed
from kindag.reading.sources import named_sources, split_studies
from kindag.reading.table import Table


class Members(NamedTuple):
    studies: Studies  # subjects are all in its target
    kind: str  # "study" or "subject"
    names: list[str]  # in the order in which they were given


def prepare_members(
    sources: Any, by: str | None, covariates: Sequence[str], adjust: Sequence[str], subject: str | None
) -> Members:
    """The arguments are those of `kindag.learn_each`."""
    if not isinstance(by, str | None):
        raise InputError("by must name a column. Give the studies together, in a list or a {name: table} mapping.")
    roles = [*as_names(covariates), *as_names(adjust), *as_names(subject), *as_names(by)]
    if not (tables := [load_with_roles(source, name, roles) for name, source in named_sources(None, sources)[1:]]):
        raise InputError("There are no studies. Give a list of tables or paths.")
    subject = subject or tables[0].subject
    if by_subject := (len(tables) == 1 and bool(subject) if by is None else is_subject(by, subject)):
        subject = subject or by
    elif by is not None:
        parts = split_studies(tables, by).values()
        tables = [replace(part, frame=part.frame.drop(columns=part.find(by) or [])) for part in parts]

    # Which study comes first must not depend on names or places.
    features = [*as_names(covariates), *as_names(adjust)]
    screened = [_screened(table, features, subject) for table in tables]
    ranked = sorted(range(len(tables)), key=lambda k: (-len(screened[k][0]), -len(tables[k].frame), screened[k][1]))
    first, *others = (tables[k] for k in ranked)
    variables = {folded(name): name for k in reversed(ranked) for name in screened[k][0]}
    more = sorted(variables[name] for name in variables.keys() - set(map(folded, screened[ranked[0]][0])))
    frames = {table.study: table.to_frame() for table in others}
    studies = prepare_studies(first.to_frame(), frames, covariates, adjust, subject, more)
    studies = replace(studies, target=replace(studies.target, name=first.study))
    if by_subject:
        return _subjects(studies, [table.study for table in tables])
    if not studies.auxiliary:
        raise InputError(
            " ".join(["A graph for each study needs two studies or more. To split one table, give by.", *studies.notes])
        )
    kept = {study.name for study in studies.all}
    return Members(studies, "study", [table.study for table in tables if table.study in kept])


def _screened(table: Table, features: Sequence[str], subject: str | None) -> tuple[list[str], float]:
    """The table's variables, and a number that depends on their values alone."""
    roles = [name for name in map(table.find, features) if name is not None]
    raw = screen_target(table, roles, subject and table.require(subject, "for subject"))
    return raw.variables, float(np.nanmean(np.abs(raw.values - np.nanmean(raw.values, 0)) / np.nanstd(raw.values, 0)))


def is_subject(by: str, subject: str | None) -> bool:
    return folded(label(by)) in map(folded, ("subject", *as_names(subject)))


def _subjects(studies: Studies, order: list[str]) -> Members:
    """An ID that several studies use gets its study's name before it."""
    uses = Counter(name for study in studies.all for name in study.subject_ids)
    ids = {s.name: [name if uses[name] == 1 else f"{s.name}/{name}" for name in s.subject_ids] for s in studies.all}
    whole = stacked(studies.all) if studies.auxiliary else studies.target
    whole = replace(whole, subject_ids=tuple(name for names in ids.values() for name in names))
    if len(whole.subject_ids) < 2:
        raise InputError("A graph for each subject needs two subjects or more.")
    sizes = np.bincount(np.asarray(whole.subjects))
    if short := [name for name, size in zip(whole.subject_ids, sizes, strict=True) if size < MIN_ROWS]:
        raise InputError(f"A subject's own graph needs {MIN_ROWS} rows, and these have fewer: {listed(short)}.")
    names = []
    for study in sorted(studies.all, key=lambda study: order.index(study.name)):
        first_rows = [np.asarray(study.table_rows)[rows].min() for rows in study.subject_rows()]
        names += [ids[study.name][k] for k in np.argsort(first_rows)]
    return Members(replace(studies, target=with_subjects_in_order(whole), auxiliary=()), "subject", names)
