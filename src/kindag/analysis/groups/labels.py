"""Take the group column out of the tables, so that nothing that selects edges can see it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kindag.arrays import Bools
from kindag.data.data_order import rows_by_size
from kindag.data.preparation import load_with_roles, prepare_studies
from kindag.data.resampling import PROBE_ROWS, serial_correlation
from kindag.data.studies import Studies, Study
from kindag.errors import InputError
from kindag.names import as_names, counted, folded, label, listed, match_names, names_identifier
from kindag.reading.sources import named_sources
from kindag.reading.table import Table
from kindag.scores.design import Design


class Grouped(NamedTuple):
    studies: Studies
    names: tuple[str, str]
    in_b: dict[int, Bools]  # per row, for each position in `studies.all` that counts towards a difference


def prepare_groups(
    target: Any,
    auxiliary: Any,
    group: str,
    groups: Sequence[Any] | None,
    auxiliary_counts: bool,
    covariates: Sequence[str],
    adjust: Sequence[str],
    subject: str | None,
) -> Grouped:
    """The arguments are those of `kindag.compare_groups`."""
    if len(as_names(group)) != 1 or len(as_names(subject)) > 1:
        raise InputError("group and subject must each be the name of one column of the target.")
    group, roles = as_names(group)[0], [*as_names(covariates), *as_names(adjust), *as_names(subject)]
    if match_names([group], roles):
        raise InputError(f"Column '{group}' is the group, and cannot be the subject, a covariate or adjusted for too.")
    tables = [load_with_roles(source, name, [group, *roles]) for name, source in named_sources(target, auxiliary)]
    subject = next(iter(as_names(subject)), tables[0].subject)
    names = _two_names(tables[0], group, groups)
    if subject is None:
        _refuse_unnamed_subjects(tables[0], group, roles)

    labels = {}
    for k, table in enumerate(tables):
        if k == 0 or auxiliary_counts:
            table, labels[k > 0, table.study] = _labelled(table, group, names, subject)
        tables[k] = table.with_columns(np.flatnonzero(np.array(table.names) != table.find(group)))
    others = {table.study: table.to_frame() for table in tables[1:]}
    studies = prepare_studies(tables[0].to_frame(), others, covariates, adjust, subject)

    in_b, parts = {}, list(studies.all)
    for k, study in enumerate(parts if auxiliary_counts else parts[:1]):
        if subject is None:
            _refuse_serial_rows(study, labels[k > 0, study.name][study.table_rows])
            parts[k] = study = study.take(rows_by_size(study))  # so that no permutation depends on the rows' order
        in_b[k] = labels[k > 0, study.name][study.table_rows]
    return Grouped(replace(studies, target=parts[0], auxiliary=tuple(parts[1:])), names, in_b)


def _two_names(table: Table, group: str, groups: Sequence[Any] | None) -> tuple[str, str]:
    cells = table.column(table.require(group, "for group")).dropna()
    spellings = {folded(name): name for name in sorted(map(label, cells.unique()), reverse=True) if name}
    found = [spellings[key] for key in sorted(spellings)]
    if groups is None and len(found) != 2:
        remedy = " Choose two with groups= (--groups)." if len(found) > 2 else ""
        raise table.error(f"column '{group}' must hold two groups, and holds {listed(found) or 'none'}.{remedy}")
    chosen = found if groups is None else [spellings.get(folded(name)) for name in as_names(groups)]
    if len(chosen) != 2 or len(set(chosen) - {None}) != 2:
        raise table.error(f"groups must name two of {listed(found)}, not {listed(as_names(groups)) or 'none'}.")
    return str(chosen[0]), str(chosen[1])


def _refuse_unnamed_subjects(table: Table, group: str, roles: Sequence[str]) -> None:
    """Rows of one subject that counted as many subjects would make any two groups differ."""
    groups = table.column(table.require(group, "for group"))
    for name in sorted(set(filter(names_identifier, table.names)) - {*map(table.find, [group, *roles])}):
        groups_per_id = groups.groupby(table.column(name).to_numpy()).nunique()
        if 0 < len(groups_per_id) <= len(groups) / 2 and groups_per_id.max() == 1:
            raise table.error(
                f"column '{name}' seems to group repeated rows. Name it with subject= (--subject), "
                "or leave it out if the rows are independent."
            )


def _refuse_serial_rows(study: Study, in_b: Bools) -> None:
    features = np.column_stack([study.covariates, study.nuisance, in_b])
    design = Design(replace(study, covariates=features[:, :0], nuisance=features))
    if serial_correlation(design.columns(np.arange(design.n_variables), slice(PROBE_ROWS))):
        raise InputError(
            f"In {study.name}, neighbouring rows are correlated, so a test that took each row for a subject would find "
            "false differences. Name the subject column with subject= (--subject). "
            "If the rows are independent and only sorted, shuffle them."
        )


def _labelled(table: Table, group: str, names: tuple[str, str], subject: str | None) -> tuple[Table, Bools]:
    """The rows of the two groups, and for each of them whether it is in the second."""
    cells = _spelled(table.column(table.require(group, "for group")), folded)
    ids = pd.Series(range(len(cells)))
    if subject is not None:
        ids = _spelled(table.column(table.require(subject, "for subject")), label)
    by_subject = cells.mask(cells == "").groupby(ids.to_numpy())
    if len(mixed := by_subject.nunique().loc[lambda count: count > 1]):
        raise table.error(
            f"subject '{mixed.index[0]}' is in more than one group of '{group}'. The test is for groups of different "
            "subjects; if these are different people, give them different IDs."
        )
    membership = by_subject.first()
    if len(outside := membership.index[~membership.isin([folded(name) for name in names])]):
        unit = "row" if subject is None else "subject"
        table = replace(table, frame=table.frame[~ids.isin(outside).to_numpy()])
        table = table.noted(f"In {table.title}, left out {counted(len(outside), unit)} in neither group.")
        if table.frame.empty:
            raise table.error(f"column '{group}' holds neither {names[0]!r} nor {names[1]!r}.")
    return table, ids[~ids.isin(outside)].isin(membership.index[membership == folded(names[1])]).to_numpy()


def _spelled(cells: pd.Series, spell: Callable[[Any], str]) -> pd.Series:
    codes, distinct = pd.factorize(cells)
    return pd.Series(np.array([*map(spell, distinct.tolist()), None], object)[codes])
