"""Which rows and columns of the studies go into a fit. Whatever is left out gets a note."""

import re
from collections.abc import Sequence

import numpy as np

from kindag.arrays import Bools
from kindag.data.compositions import depth_total, find_totals
from kindag.data.feature_checks import confounding_gaps
from kindag.data.features import Plan, encode_features, raw_features, read_column
from kindag.data.limits import MIN_ROWS, check_variables
from kindag.data.raw_study import RawStudy
from kindag.data.redundancy import SHORT_TERMS, Relation, find_relations
from kindag.data.repeats import shared_rows
from kindag.names import as_names, counted, folded, listed
from kindag.reading.measurements import find_measurements
from kindag.reading.table import Table
from kindag.reading.transposing import check_orientation

EXPLAINED = 1e-10  # the share of a variable's variance below which the covariates leave nothing of it
SAMPLE_ROWS = 5000
FEW_ROWS = 20
_DATE = re.compile(
    r"\d{4}-\d\d-\d\d.*|\d\d?[./]\d\d?[./]\d{4}|\d\d?[-.] ?(?i:feb|mar|mrz|apr|sep|o[ck]t|nov|de[cz])(-\d+)?"
)


def screen_target(table: Table, features: Sequence[str], subject: str | None) -> RawStudy:
    """`features` are the covariates and the columns to adjust for."""
    require_rows(table, len(table.frame))
    names, left_out = find_measurements(table, {*features, *as_names(subject)})
    reasons = [f"{reason}: {listed(columns)}" for reason, columns in left_out.items()]
    _require_variables(table, names, reasons)
    hints = check_orientation(table, names)
    check_variables(len(table.frame), len(names), table.title)
    raw = RawStudy(table, names, subject)
    for sentence in (*(f"left out {reason}." for reason in reasons), *hints):
        raw.note(sentence)
    if 0 < 2 * len(dates := list(filter(_DATE.fullmatch, names))) <= len(names):
        raw.note(
            f"some names are dates: {listed(dates)}. Excel turns gene names such as MARCH1 and SEPT2 into dates; "
            "restore them from the original file, in a column formatted as text."
        )
    if subject is None:
        _suggest_subject(raw, left_out.get("IDs or dates", []))
    raw.keep(columns=_screen(raw, features, is_target=True))
    relations: list[Relation] = []
    while len(raw.variables) > 1 and (relations := find_relations(raw.values, np.arange(len(raw.variables)))):
        kept = _without_derived(raw, relations)
        if kept.all():
            break
        raw.keep(columns=kept)
    _require_variables(table, raw.variables, raw.notes)
    _mark_totals(raw, relations)
    return raw


def screen_auxiliary(table: Table, target: RawStudy, features: Sequence[str], subject: str | None) -> RawStudy | None:
    """With the target's variables, those that it lacks all NaN. None, with a note on the target, if it adds nothing."""
    raw = RawStudy(table, target.variables, subject)
    if len(raw.lacking) == len(target.variables):
        raise table.error(
            f"no column matches a variable of the target: it has {listed(table.names)}, and the target has "
            f"{listed(target.variables)}. Columns are matched by name, so rename them or leave the study out."
        )
    require_rows(table, len(table.frame))
    known = {*target.variables, *target.table.names, *table.joined}
    if extra := [name for name in table.names if name not in known]:
        known = set(map(folded, known))
        if extra := [name for name in extra if folded(name) not in known]:
            raw.note(f"left out {counted(len(extra), 'column')} that the target lacks: {listed(extra)}.")
    if raw.lacking:
        raw.note(f"there is no {listed(raw.lacking)}, so it helps with the other variables only.")
    usable = _screen(raw, features, is_target=False)
    if (shared := shared_rows(raw.values, target.values, usable & target.varying)).any():
        if np.count_nonzero(~shared) < MIN_ROWS:
            target.notes.append(f"Left out {table.title}: its rows are the target's, and must not count twice.")
            return None
        raw.drop_rows(shared, "that the target has too")
        usable &= _usable(raw)
    # The target tells these variables apart, so here one was overwritten, and there is no saying which.
    relations = find_relations(raw.values, np.flatnonzero(usable)) if usable.sum() > 1 else []
    if tied := sorted({j for relation in relations if _is_derived(relation) for j in relation.members}):
        raw.note(f"left out copies or sums of each other: {listed(raw.variables[j] for j in tied)}.")
        usable[tied] = False
    if usable.sum() < 2:
        target.notes.append(f"Left out {table.title}: fewer than two of the target's variables vary in it.")
        return None
    raw.blank(~usable)
    _mark_totals(raw, relations)
    return raw


def drop_explained(raw: RawStudy, plan: Plan) -> None:
    """A variable that only restates the covariates, such as age in months, has no noise of its own."""
    rows = slice(None, None, 1 + len(raw.values) // SAMPLE_ROWS)
    features = encode_features(plan.columns[0], (*plan.covariates, *plan.nuisance), len(raw.values), True)
    require_rows(raw.table, *features.shape)
    complete = np.all([column.known[rows] for column in plan.columns[0].values() if column.known.any()], axis=0)
    features, values = features[rows][complete], raw.values[rows][complete]
    if features.ndim != 2 or len(values) < features.shape[1] + 5:
        return
    basis = np.linalg.qr(features - features.mean(0))[0]
    values = values - values.mean(0)
    total = np.einsum("ij,ij->j", values, values)
    explained = total - ((basis.T @ values) ** 2).sum(0) < EXPLAINED * total
    if explained.any():
        raw.note(f"left out columns that only restate a covariate: {listed(np.array(raw.variables)[explained])}.")
        raw.keep(columns=~explained)
        _require_variables(raw.table, raw.variables, raw.notes)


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


def _screen(raw: RawStudy, features: Sequence[str], is_target: bool) -> Bools:
    """Drop the rows that cannot be used, and return the columns that can."""
    _drop_sparse_rows(raw)
    raw.drop_short_series()
    require_rows(raw.table, len(raw.values))
    raw.drop_outliers()
    if raw.series:
        flat = raw.centre_series() & raw.varying
        if flat.any():
            raw.note(
                f"a column that is constant in a subject counts as missing there: "
                f"{listed(np.array(raw.variables)[flat.any(0)])} in {counted(int(flat.any(1).sum()), 'subject')}."
            )
            _drop_sparse_rows(raw)
    if features and _drop_confounded_rows(raw, features, is_target) and raw.series:
        raw.drop_short_series()
        raw.centre_series()
    require_rows(raw.table, len(raw.values))
    usable, lacking = _usable(raw), set(raw.lacking)
    constant = "columns that are empty or constant in each subject" if raw.series else "constant or empty columns"
    for reason, columns in {
        constant: ~raw.varying,
        "columns that are mostly missing": raw.varying & ~usable,
    }.items():
        if names := [raw.variables[j] for j in np.flatnonzero(columns) if raw.variables[j] not in lacking]:
            raw.note(f"left out {reason}: {listed(names)}.")
    return usable


def _drop_confounded_rows(raw: RawStudy, names: Sequence[str], is_target: bool) -> bool:
    """A row that lacks a common cause of the variables cannot be adjusted for it. Returns whether any was dropped."""
    columns, n = [read_column(raw, name) for name in names], len(raw.values)
    if all(column.known.all() or not column.known.any() for column in columns):
        return False
    gaps = confounding_gaps(raw.values, list(map(raw_features, columns)), len(raw.subject_ids) if raw.series else n)
    harmful = {name: rows for name, rows in zip(names, gaps, strict=True) if rows.any()}
    if not harmful:
        return False
    unwanted = np.any(list(harmful.values()), axis=0)
    if (left := int(np.count_nonzero(~unwanted))) >= min(FEW_ROWS, n / 2):
        raw.drop_rows(unwanted, f"in which a gap in {listed(harmful)} could create false edges")
        return True
    problem = f"only {left} of {n:,} rows have {listed(harmful)}, which is too few to remove its effect"
    if is_target:
        raise raw.table.error(f"{problem}. Fill in the gaps, or leave it out of covariates and adjust.")
    raw.note(f"{problem}.")
    unrecorded = set(map(raw.table.find, harmful))
    raw.table = raw.table.with_columns([j for j, name in enumerate(raw.table.names) if name not in unrecorded])
    return False


def _usable(raw: RawStudy) -> Bools:
    return raw.varying & (2 * raw.gaps()[1] <= len(raw.values))


def _drop_sparse_rows(raw: RawStudy) -> None:
    by_row, by_column = raw.gaps()
    if by_row.any():
        rows_with_values = np.count_nonzero(by_row < len(raw.variables))
        filled = raw.varying & (2 * (len(by_row) - by_column) >= rows_with_values)
        raw.drop_rows(2 * raw.gaps(filled)[0] > filled.sum(), "with most values missing")


def _is_derived(relation: Relation) -> bool:
    """Long relations come from filtering or normalising all columns, and the sparse fits never meet them."""
    return relation.total is not None or (len(relation.members) <= SHORT_TERMS + 1 and not relation.of_parts)


def _mark_totals(raw: RawStudy, relations: Sequence[Relation]) -> None:
    if depth := raw.table.depth:
        raw.totals = depth_total(raw.values, raw.varying, depth.scale)
        return
    raw.totals = find_totals(raw.values, raw.varying, relations)
    for parts in raw.totals:
        names = listed(sorted(np.array(raw.variables)[parts != 0]))
        raw.note(f"the columns {names} are parts of a fixed total. The default method allows for that.")


def _without_derived(raw: RawStudy, relations: Sequence[Relation]) -> Bools:
    """The columns to keep. Copies go first, as they would hide which column of a sum is the total."""
    names, kept = raw.variables, np.ones(len(raw.variables), bool)
    gaps, sentences = raw.gaps()[1], {}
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
        raw.note(f"left out derived columns: {listed(sorted(sentences.values()), quote=False)}.")
    elif derived := next(filter(_is_derived, relations), None):
        raise raw.table.error(
            f"the columns {listed(sorted(names[j] for j in derived.members))} are exact combinations of each "
            "other, so one of them was computed from the rest. Leave that one out with exclude."
        )
    return kept


def _suggest_subject(raw: RawStudy, identifiers: Sequence[str]) -> None:
    for name in identifiers:
        if "date" not in name.casefold() and 0 < 2 * raw.table.column(name).nunique() <= len(raw.values):
            raw.note(f"rows share their '{name}'. If they are repeated measurements, pass that column as subject.")
