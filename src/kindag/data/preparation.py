"""Check tables and turn them into Studies. New rows and covariate values go through the same code."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from kindag.data.data_order import with_subjects_in_order
from kindag.data.distributions import hint_at_counts, shapeless_variables, two_valued_variables
from kindag.data.features import plan_features, read_new_column
from kindag.data.gaps import gap_notes
from kindag.data.limits import check_terms
from kindag.data.raw_study import RawStudy
from kindag.data.repeats import find_copies
from kindag.data.scaling import build_study, centre_study
from kindag.data.screening import drop_explained, require_rows, screen_auxiliary, screen_target
from kindag.data.studies import Studies, Study
from kindag.errors import InputError
from kindag.model.encoding import Encoding
from kindag.names import as_names, label, listed, match_names
from kindag.reading.counts import at_depth
from kindag.reading.frames import with_index_column
from kindag.reading.sources import load_table, named_sources
from kindag.reading.table import Table


def prepare_studies(
    target: Any,
    auxiliary: Any = None,
    covariates: Sequence[str] = (),
    adjust: Sequence[str] = (),
    subject: str | None = None,
    more_variables: Sequence[str] = (),
) -> Studies:
    """The arguments are those of `kindag.learn`, and variables that count although only other studies have them.

    Gaps are left at zero and marked in `Study.missing`.
    """
    (name, source), *others = named_sources(target, auxiliary)
    wanted = [*as_names(covariates), *as_names(adjust), *as_names(subject)]
    table = load_with_roles(source, name, wanted)
    covariates, adjust, subject = _roles(table, covariates, adjust, subject)
    first = screen_target(table, [*covariates, *adjust], subject)
    if covariates or adjust:
        drop_explained(first, plan_features([first], covariates, adjust))
    hint_at_counts(first)
    shapeless = shapeless_variables(first)
    two_valued = two_valued_variables(first)
    first.add_absent(more_variables)

    raws = [first]
    for name, source in others:
        other = load_with_roles(source, name, wanted)
        _require_same_transform(table, other)
        if raw := screen_auxiliary(
            at_depth(other, table.depth, first.variables), first, [*covariates, *adjust], subject or other.subject
        ):
            raws.append(raw)
    plan = plan_features(raws, covariates, adjust)
    check_terms(len(first.variables), len(plan.covariates))

    centred = [centre_study(raw) for raw in raws]
    centre, scale = centred[0].centre, centred[0].spread
    for found in centred[1:] if more_variables else ():
        centre, scale = np.where(scale > 0, centre, found.centre), np.where(scale > 0, scale, found.spread)
    scale = np.where(scale > 0, scale, 1.0)
    encoding = Encoding(
        tuple(first.variables),
        centre,
        scale,
        plan.covariates,
        plan.nuisance,
        plan.levels,
        subject,
        first.series,
        table.transform,
        table.depth,
        two_valued,
    )
    studies = []
    for raw, found, columns in zip(raws, centred, plan.columns, strict=True):
        studies.append(study := build_study(raw, found, scale, encoding, columns, own_mean=True))
        varying = sum(np.count_nonzero(np.ptp(part, axis=0)) for part in (study.covariates, study.nuisance))
        require_rows(raw.table, study.n_rows, int(varying))

    first.notes += _idle_adjustments(studies[0], encoding, adjust)
    copies = find_copies(studies[0], studies[1:])
    notes = [note for k, d in enumerate(raws) if k - 1 not in copies for note in (*d.table.notes, *d.notes)]
    for k, original in copies.items():
        twin = "the target" if original is studies[0] else f"study '{original.name}'"
        notes.append(f"Left out {raws[k + 1].table.title}: it repeats {twin}, and must not count twice.")
    own, *kept = (with_subjects_in_order(study) for k, study in enumerate(studies) if k - 1 not in copies)
    notes += [*plan.notes, *gap_notes([own, *kept], encoding.variables)]
    return Studies(
        encoding,
        own,
        tuple(kept),
        tuple(dict.fromkeys(notes)),
        shapeless,
        len(table.names),
        _unused(table, [*first.variables, *covariates, *adjust, *as_names(subject)]),
    )


def encode_table(table: Any, encoding: Encoding) -> Study:
    """New rows of the target's population, centred as the target was. No row is left out.

    With long series, each new subject is centred and scaled by itself.
    """
    features = encoding.features
    source = load_with_roles(table, "", [*(feature.column for feature in features), *as_names(encoding.subject)])
    has_subject = encoding.subject is not None and (encoding.series or source.find(encoding.subject) is not None)
    if source.depth and encoding.depth and source.depth.n_columns != encoding.depth.n_columns:
        raise source.error(
            f"each row's total is over {source.depth.n_columns:,} columns, but for the model it was over "
            f"{encoding.depth.n_columns:,}. Give the same columns, and exclude the same ones."
        )
    raw = RawStudy(
        at_depth(source, encoding.depth, encoding.variables),
        encoding.variables,
        encoding.subject if has_subject else None,
    )
    if raw.lacking:
        raise source.error(f"there is no column for the model's variables {listed(raw.lacking)}. Add them.")
    raw.series = encoding.series
    if raw.series:
        raw.centre_series()
    if np.isnan(raw.low).all():
        raise source.error("there are no rows with values" + (" that vary in a subject." if raw.series else "."))
    columns = {}
    for name in dict.fromkeys(feature.column for feature in features):
        if any(feature.column == name and feature.low < feature.high for feature in features):
            source.require(name, "although the model uses it")
        columns[name] = read_new_column(raw, name, encoding.levels.get(name))
    missing = np.isnan(raw.values)
    centred = centre_study(raw, encoding.centre)
    centred = centred._replace(present=np.ones_like(centred.present), missing=missing if missing.any() else None)
    scale = np.where(centred.spread > 0, centred.spread, 1.0) if raw.series else encoding.scale
    return build_study(raw, centred, scale, encoding, columns, own_mean=False)


def load_with_roles(source: Any, name: str, roles: Sequence[str]) -> Table:
    """A column with a role may be in a frame's index."""
    table = load_table(source, name)
    indexed = [label(level) for level in table.frame.index.names if level is not None]
    return with_index_column(table) if match_names(roles, indexed) else table


def _roles(table: Table, covariates: Any, adjust: Any, subject: Any) -> tuple[list[str], list[str], str | None]:
    """The columns as the target spells them. A covariate's main effect is removed anyway."""
    if len(as_names(subject)) > 1:
        raise InputError(f"subject must name one column, not {listed(as_names(subject))}.")
    subject = table.require(as_names(subject)[0], "for subject") if as_names(subject) else table.subject
    covariates = as_names([table.require(name, "for covariates") for name in as_names(covariates)])
    adjust = as_names([table.require(name, "for adjust") for name in as_names(adjust)])
    if subject in (*covariates, *adjust):
        raise table.error(f"column '{subject}' is the subject, and cannot be a covariate or adjusted for as well.")
    return covariates, [name for name in adjust if name not in covariates], subject


def _unused(table: Table, used: Sequence[str]) -> pd.DataFrame:
    """The columns without a role, and those that were left out when the table was read."""
    parts, aside = [table.frame.loc[:, ~table.frame.columns.isin(used)]], table.set_aside.frame
    if aside.shape[1] and aside.index.is_unique:
        parts.append(aside.reindex(table.frame.index))
    return pd.concat([part.reset_index(drop=True) for part in parts], axis=1)


def _idle_adjustments(target: Study, encoding: Encoding, adjust: Sequence[str]) -> list[str]:
    if not target.series or not adjust:
        return []
    varies = np.any([np.ptp(target.nuisance[rows], axis=0) > 0 for rows in target.subject_rows()], axis=0)
    active = {feature.column for feature, varying in zip(encoding.nuisance, varies, strict=True) if varying}
    idle = [name for name in adjust if name not in active]
    note = (
        f"Centring each subject's series has already removed the main effect of {listed(idle)}. Adjusting for a "
        "per-subject column counts in a test between groups, but changes nothing in one graph."
    )
    return [note] if idle else []


def _require_same_transform(target: Table, other: Table) -> None:
    if (target.transform == "counts") != (other.transform == "counts"):
        raise other.error(
            f"the transform is {other.transform or 'none'}, but in the target it is {target.transform or 'none'}. "
            'Read both with transform="counts".'
        )
    if {target.transform, other.transform} == {"log", "log1p"}:
        raise other.error(
            f"the transform is {other.transform}, but in the target it is {target.transform}, as only one of them has "
            'zeros. Read both with transform="log1p".'
        )
