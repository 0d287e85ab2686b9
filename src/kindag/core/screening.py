"""Which rows and columns of the studies go into a fit. Whatever is left out gets a note."""

import re
from collections.abc import Sequence

import numpy as np

from kindag.core.arrays import Bools
from kindag.core.draft import Draft
from kindag.core.feature_checks import confounding_gaps
from kindag.core.features import Plan, encode_features, raw_features, read_column
from kindag.core.limits import MIN_ROWS, check_variables
from kindag.core.redundancy import SHORT_TERMS, Relation, find_relations
from kindag.core.repeats import shared_rows
from kindag.reading.measurements import find_measurements
from kindag.reading.names import as_names, counted, folded, listed
from kindag.reading.table import Table
from kindag.reading.transposing import check_orientation

EXPLAINED = 1e-10  # the share of a variable's variance below which the covariates leave nothing of it
SAMPLE_ROWS = 5000
FEW_ROWS = 20
_DATE = re.compile(
    r"\d{4}-\d\d-\d\d.*|\d\d?[./]\d\d?[./]\d{4}|\d\d?[-.] ?(?i:feb|mar|mrz|apr|sep|o[ck]t|nov|de[cz])(-\d+)?"
)


def screen_target(table: Table, features: Sequence[str], subject: str | None) -> Draft:
    """`features` are the covariates and the columns to adjust for."""
    require_rows(table, len(table.frame))
    names, left_out = find_measurements(table, {*features, *as_names(subject)})
    reasons = [f"{reason}: {listed(columns)}" for reason, columns in left_out.items()]
    _require_variables(table, names, reasons)
    hints = check_orientation(table, names)
    check_variables(len(table.frame), len(names), table.title)
    draft = Draft(table, names, subject)
    for sentence in (*(f"left out {reason}." for reason in reasons), *hints):
        draft.note(sentence)
    if 0 < 2 * len(dates := list(filter(_DATE.fullmatch, names))) <= len(names):
        draft.note(
            f"some names are dates: {listed(dates)}. Excel turns gene names such as MARCH1 and SEPT2 into dates; "
            "restore them from the original file, in a column formatted as text."
        )
    if subject is None:
        _suggest_subject(draft, left_out.get("IDs or dates", []))
    draft.keep(columns=_screen(draft, features, is_target=True))
    while len(draft.variables) > 1 and (relations := find_relations(draft.values, np.arange(len(draft.variables)))):
        kept = _without_derived(draft, relations)
        if kept.all():
            break
        draft.keep(columns=kept)
    _require_variables(table, draft.variables, draft.notes)
    return draft


def screen_auxiliary(table: Table, target: Draft, features: Sequence[str], subject: str | None) -> Draft | None:
    """With the target's variables, those that it lacks all NaN. None, with a note on the target, if it adds nothing."""
    draft = Draft(table, target.variables, subject)
    if len(draft.lacking) == len(target.variables):
        raise table.error(
            f"no column matches a variable of the target: it has {listed(table.names)}, and the target has "
            f"{listed(target.variables)}. Columns are matched by name, so rename them or leave the study out."
        )
    require_rows(table, len(table.frame))
    known = {*target.table.names, *table.joined}
    if extra := [name for name in table.names if name not in known]:
        known = set(map(folded, known))
        if extra := [name for name in extra if folded(name) not in known]:
            draft.note(f"left out {counted(len(extra), 'column')} that the target lacks: {listed(extra)}.")
    if draft.lacking:
        draft.note(f"there is no {listed(draft.lacking)}, so it helps with the other variables only.")
    usable = _screen(draft, features, is_target=False)
    if (shared := shared_rows(draft.values, target.values, usable)).any():
        if np.count_nonzero(~shared) < MIN_ROWS:
            target.notes.append(f"Left out {table.title}: its rows are the target's, and must not count twice.")
            return None
        draft.drop_rows(shared, "that the target has too")
        usable &= _usable(draft)
    # The target tells these variables apart, so here one was overwritten, and there is no saying which.
    relations = find_relations(draft.values, np.flatnonzero(usable)) if usable.sum() > 1 else []
    if tied := sorted({j for relation in relations if _is_derived(relation) for j in relation.members}):
        draft.note(f"left out copies or sums of each other: {listed(draft.variables[j] for j in tied)}.")
        usable[tied] = False
    if usable.sum() < 2:
        target.notes.append(f"Left out {table.title}: fewer than two of the target's variables vary in it.")
        return None
    draft.blank(~usable)
    return draft


def drop_explained(draft: Draft, plan: Plan) -> None:
    """A variable that only restates the covariates, such as age in months, has no noise of its own."""
    rows = slice(None, None, 1 + len(draft.values) // SAMPLE_ROWS)
    features = encode_features(plan.columns[0], (*plan.covariates, *plan.nuisance), len(draft.values), True)
    require_rows(draft.table, *features.shape)
    complete = np.all([column.known[rows] for column in plan.columns[0].values() if column.known.any()], axis=0)
    features, values = features[rows][complete], draft.values[rows][complete]
    if features.ndim != 2 or len(values) < features.shape[1] + 5:
        return
    basis = np.linalg.qr(features - features.mean(0))[0]
    values = values - values.mean(0)
    total = np.einsum("ij,ij->j", values, values)
    explained = total - ((basis.T @ values) ** 2).sum(0) < EXPLAINED * total
    if explained.any():
        draft.note(f"left out columns that only restate a covariate: {listed(np.array(draft.variables)[explained])}.")
        draft.keep(columns=~explained)
        _require_variables(draft.table, draft.variables, draft.notes)


def require_rows(table: Table, n_rows: int, n_features: int = 0) -> None:
    if n_rows < MIN_ROWS + n_features:
        reason = f" with {counted(n_features, 'covariate or adjust feature')}" if n_features else ""
        raise table.error(
            f"there are too few rows: {n_rows} can be used, and a study{reason} needs at least "
            f"{MIN_ROWS + n_features}. Add rows or leave the study out; if its variables are in rows, use transpose."
        )


def _require_variables(table: Table, names: Sequence[str], reasons: Sequence[str]) -> None:
    if len(names) < 2:
        found = f"only one column, '{names[0]}', is" if names else "no column is"
        why = " ".join(f"Left out {r}." if not r.endswith(".") else r for r in reasons)
        raise table.error(f"{found} a numeric variable, and a graph needs at least two. {why or 'Add columns.'}")


def _screen(draft: Draft, features: Sequence[str], is_target: bool) -> Bools:
    """Drop the rows that cannot be used, and return the columns that can."""
    _drop_sparse_rows(draft)
    draft.drop_short_series()
    require_rows(draft.table, len(draft.values))
    draft.drop_outliers()
    if draft.series:
        flat = draft.centre_series() & draft.varying
        if flat.any():
            draft.note(
                f"a column that is constant in a subject counts as missing there: "
                f"{listed(np.array(draft.variables)[flat.any(0)])} in {counted(int(flat.any(1).sum()), 'subject')}."
            )
            _drop_sparse_rows(draft)
    if features and _drop_confounded_rows(draft, features, is_target) and draft.series:
        draft.drop_short_series()
        draft.centre_series()
    require_rows(draft.table, len(draft.values))
    usable, lacking = _usable(draft), set(draft.lacking)
    constant = "columns that are empty or constant in each subject" if draft.series else "constant or empty columns"
    for reason, columns in {
        constant: ~draft.varying,
        "columns that are mostly missing": draft.varying & ~usable,
    }.items():
        if names := [draft.variables[j] for j in np.flatnonzero(columns) if draft.variables[j] not in lacking]:
            draft.note(f"left out {reason}: {listed(names)}.")
    return usable


def _drop_confounded_rows(draft: Draft, names: Sequence[str], is_target: bool) -> bool:
    """A row that lacks a common cause of the variables cannot be adjusted for it. Returns whether any was dropped."""
    columns, n = [read_column(draft, name) for name in names], len(draft.values)
    if all(column.known.all() or not column.known.any() for column in columns):
        return False
    gaps = confounding_gaps(
        draft.values, list(map(raw_features, columns)), len(draft.subject_ids) if draft.series else n
    )
    harmful = {name: rows for name, rows in zip(names, gaps, strict=True) if rows.any()}
    if not harmful:
        return False
    unwanted = np.any(list(harmful.values()), axis=0)
    if (left := int(np.count_nonzero(~unwanted))) >= min(FEW_ROWS, n / 2):
        draft.drop_rows(unwanted, f"in which a gap in {listed(harmful)} could create false edges")
        return True
    problem = f"only {left} of {n:,} rows have {listed(harmful)}, which is too few to remove its effect"
    if is_target:
        raise draft.table.error(f"{problem}. Fill in the gaps, or leave it out of covariates and adjust.")
    draft.note(f"{problem}.")
    unrecorded = set(map(draft.table.find, harmful))
    draft.table = draft.table.with_columns([j for j, name in enumerate(draft.table.names) if name not in unrecorded])
    return False


def _usable(draft: Draft) -> Bools:
    return draft.varying & (2 * draft.gaps()[1] <= len(draft.values))


def _drop_sparse_rows(draft: Draft) -> None:
    by_row, by_column = draft.gaps()
    if by_row.any():
        rows_with_values = np.count_nonzero(by_row < len(draft.variables))
        filled = draft.varying & (2 * (len(by_row) - by_column) >= rows_with_values)
        draft.drop_rows(2 * draft.gaps(filled)[0] > filled.sum(), "with most values missing")


def _is_derived(relation: Relation) -> bool:
    """Long relations come from filtering or normalising all columns, and the sparse fits never meet them."""
    return relation.total is not None or len(relation.members) <= SHORT_TERMS + 1


def _without_derived(draft: Draft, relations: Sequence[Relation]) -> Bools:
    """The columns to keep. Copies go first, as they would hide which column of a sum is the total."""
    names, kept = draft.variables, np.ones(len(draft.variables), bool)
    gaps, sentences = draft.gaps()[1], {}
    for relation in relations:
        if len(relation.members) == 2:
            # The data cannot choose between copies. An original is likely to have the shorter name.
            original, copy = sorted(relation.members, key=lambda j: (gaps[j], len(names[j]), names[j]))
            sentences[copy] = f"'{names[copy]}' (a copy of '{names[original]}')"
    for relation in relations if not sentences else ():
        if (total := relation.total) is not None:
            parts = listed(sorted(names[j] for j in relation.members if j != total))
            sentences.setdefault(total, f"'{names[total]}' (the sum or mean of {parts})")
    if sentences:
        kept[list(sentences)] = False
        draft.note(f"left out derived columns: {listed(sorted(sentences.values()), quote=False)}.")
    elif _is_derived(relations[0]):
        raise draft.table.error(
            f"the columns {listed(sorted(names[j] for j in relations[0].members))} are exact combinations of each "
            "other, so one of them was computed from the rest. Leave that one out with exclude."
        )
    return kept


def _suggest_subject(draft: Draft, identifiers: Sequence[str]) -> None:
    for name in identifiers:
        if "date" not in name.casefold() and 0 < 2 * draft.table.column(name).nunique() <= len(draft.values):
            draft.note(f"rows share their '{name}'. If they are repeated measurements, pass that column as subject.")
