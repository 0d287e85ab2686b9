"""Tables with their variables in rows: turning them round, and noticing when that was forgotten."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from kindag.names import STATISTIC, is_unnamed, label, listed, matching, names_identifier
from kindag.reading.frames import with_index_column
from kindag.reading.measurements import holds_labels
from kindag.reading.numbers import numbers_or_error, parse_numbers
from kindag.reading.table import Table

SAMPLE_ROWS = 1000
INSPECTED_NAMES = 30
CHANCE = 1e-6  # that a sample has whole numbers only, where the others have fractions
_GENE_ID = re.compile(r"(?i)(hugo|hgnc|entrez|ensembl|ncbi|gene|probe|symbol|transcript|feature)\D*|id_ref")
_ANNOTATION = re.compile(
    r"(?i)((gene|tx|transcript|exon|cds|chrom|probe|effective|percent(age)?)[\W_]?)*"
    r"(chr|chrom(osome)?|start|end|stop|pos(ition)?|strand|len(gth)?|width|gc)([\W_]*(name|position|content|bp)\W*)?"
)
_GENE_CODE = re.compile(r"ENS[A-Z]*[GT]\d+.*|.+_at|ILMN_\d+|cg\d{8}|N[MR]_\d+.*")
_SAMPLE_CODE = re.compile(r"(TCGA|GTEX)[-._].+|(GSM|[SED]RR)\d+.*")
_NUMBERED = re.compile(r"(?i)[a-z]*\d+[a-z]?|.*[\W_].*\d.*")


def transpose_table(table: Table, exclude: Sequence[str] = ()) -> Table:
    """Rows become columns, named by the first column of text or IDs. The old column names go into `sample`.

    Those patterns in `exclude` that match no variable leave out columns of the table as it is given.
    """
    table = with_index_column(table)
    frame, names = table.frame.copy(deep=False), table.names
    text = [j for j in range(len(names)) if _holds_text(table, j)]
    numeric = sorted(set(range(len(names))) - set(text))
    named = [j for j in numeric if _names_annotation(table, j)]
    named = named if len(named) < len(numeric) else []
    source = text[:1] or [j for j in named if _GENE_ID.fullmatch(names[j]) or names_identifier(names[j])][:1]
    labels = frame.iloc[:, source[0]].tolist() if source else [f"x{j}" for j in range(len(frame))]
    variables = [("" if pd.isna(name) else label(name)) or f"Unnamed: {j + 1}" for j, name in enumerate(labels)]
    if used := [pattern for pattern in exclude if matching(pattern, names) and not matching(pattern, variables)]:
        unwanted = {name for pattern in used for name in matching(pattern, names)}
        rest = table.with_columns([j for j, name in enumerate(names) if name not in unwanted])
        return replace(transpose_table(rest), excluded=used)

    kept = sorted(set(numeric) - set(named))
    for j in kept:
        if not table.numeric[j]:
            frame.isetitem(j, numbers_or_error(table, names[j], frame.iloc[:, j]))
    values = replace(table, frame=frame).floats(kept)
    samples = _samples(values[:: 1 + len(values) // SAMPLE_ROWS])
    kept = kept[samples]
    turned = pd.DataFrame(values[:, samples].T, columns=variables, copy=False)
    if source:
        turned.insert(0, "sample", [names[j] for j in kept], allow_duplicates=True)
    dropped = listed(names[j] for j in sorted(set(range(len(names))) - {*kept, *source}))
    table = replace(table, frame=turned, strays={})
    note = f"Left out of {table.title} before transposing, as text or annotations and not samples: {dropped}."
    return table.noted(note) if dropped else table


def check_orientation(table: Table, variables: Sequence[str]) -> list[str]:
    """Refuse genes in rows under samples in columns. Returns a hint where the table only might be so."""
    head = table
    if table.frame.index.dtype.kind != "i":
        head = with_index_column(replace(table, frame=table.frame.iloc[:INSPECTED_NAMES]))
    labelling = [
        j
        for j, name in enumerate(head.names[:3])
        if "entrez" in name.casefold() or (name not in variables and (not head.numeric[j] or _GENE_ID.fullmatch(name)))
    ]
    if not labelling:
        return []
    first, columns = head.names[labelling[0]], [name for name in variables[:INSPECTED_NAMES] if name != head.names[0]]
    rows = [label(cell) for cell in head.frame.iloc[:INSPECTED_NAMES, labelling[0]].tolist()]
    if 2 * len(set(rows)) <= len(rows) or _mostly(_GENE_CODE, columns) or _mostly(_SAMPLE_CODE, rows):
        return []
    genes = bool(_GENE_ID.fullmatch(first)) or _mostly(_GENE_CODE, rows)
    if _mostly(_SAMPLE_CODE, columns) or (genes and _serial(columns)):
        raise table.error(
            f"the rows seem to be genes ({listed(rows[:2])}) and the columns samples ({listed(columns[:2])}). Turn "
            f"the table round with transpose (--transpose). If the rows are the observations, leave out their labels "
            f"({listed(head.names[j] for j in labelling)}) with exclude."
        )
    long = len(table.frame) > max(10 * len(variables), 1000)
    if genes or (is_unnamed(first) and not _serial(rows) and (long or _serial(columns))):
        return [f"each row, such as '{rows[0]}', was taken as an observation. If the rows are genes, use --transpose."]
    return []


def _mostly(pattern: re.Pattern[str], names: Sequence[str]) -> bool:
    return sum(pattern.fullmatch(name) is not None for name in names) > 0.8 * len(names)


def _serial(names: Sequence[str]) -> bool:
    """Numbered under a few prefixes, as samples are and gene symbols are not."""
    return _mostly(_NUMBERED, names) and 3 * len({re.split(r"[\d\W_]", name)[0] for name in names}) <= len(names)


def _holds_text(table: Table, j: int) -> bool:
    name = table.names[j]
    if j == 0 and (is_unnamed(name) or names_identifier(name)) and holds_labels(table.frame.iloc[:, 0]):
        return True
    return not table.numeric[j] and not parse_numbers(table.frame.iloc[:, j]).mostly_numbers


def _names_annotation(table: Table, j: int) -> bool:
    """A name with a digit, such as ID_17, is a sample's. So is a short one, such as pos or GC, above fractions."""
    name = table.names[j]
    if len(name) <= 5 and _ANNOTATION.fullmatch(name):
        return holds_labels(table.frame.iloc[:, j])
    known = any(pattern.fullmatch(name) for pattern in (_ANNOTATION, _GENE_ID, STATISTIC))
    return (known or names_identifier(name)) and not re.search(r"\d", name)


def _samples(values: np.ndarray) -> slice:
    """The columns between those at either edge that hold whole numbers unlike any sample's."""
    if min(values.shape) < 3:
        return slice(None)
    finite = np.nan_to_num(values, posinf=0, neginf=0)
    fractional = (finite % 1 != 0).sum(0)
    whole_share = 1 - np.median(fractional / np.maximum(np.count_nonzero(finite, axis=0), 1))
    unrelated = np.zeros(values.shape[1], bool)
    if len(values) >= 100 and not fractional[[0, -1]].all():
        # Among counts, every sample has the same genes high and low, and a length or position does not.
        ranks = pd.DataFrame(finite).rank().to_numpy() - (len(finite) + 1) / 2
        ranks /= np.maximum(np.linalg.norm(ranks, axis=0), 1e-300)
        profile = np.median(ranks, axis=1)
        agreement = profile @ ranks / max(np.linalg.norm(profile), 1e-300)
        unrelated = (agreement < 0.4) & (np.median(agreement) > 0.8)

    def is_sample(j: int) -> bool:
        distinct = np.count_nonzero(np.unique(finite[:, j]))
        return bool(fractional[j] or distinct < 3 or not (whole_share**distinct < CHANCE or unrelated[j]))

    columns = range(values.shape[1])
    return slice(next(filter(is_sample, columns), 0), next(filter(is_sample, columns[::-1]), len(columns)) + 1)
