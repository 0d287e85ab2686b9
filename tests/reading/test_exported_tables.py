"""Tables as portals and spreadsheets export them: annotations, footers, sheets, and genes in rows."""

import numpy as np
import pandas as pd
import pytest

from kindag import InputError, read
from kindag.data.preparation import prepare_studies
from kindag.reading.sources import read_studies

RNG = np.random.default_rng(0)
GENES = ["EGFR", "KRAS", "MYC", "TP53", "CDK4", "MAX"]
PATIENTS = pd.DataFrame(RNG.uniform(5, 9, (40, 6)), pd.Index([f"P-{k}" for k in range(40)], name="patient"), GENES)
BY_GENE = PATIENTS.T.rename_axis(index="Hugo_Symbol", columns=None)
CLINIC = pd.DataFrame({"age": RNG.integers(40, 85, 40)}, PATIENTS.index).iloc[::-1]
ENTREZ = [1956, 3845, 4609, 7157, 1019, 4149]


def notes(source):
    return " ".join(prepare_studies(source).notes)


@pytest.mark.parametrize("position", [0, 40])
@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("Entrez_Gene_Id", ENTREZ),
        ("Chr", [7, 12, 8, "X", 12, 14]),
        ("Gene GC content", RNG.uniform(30, 60, 6)),
        ("Mean", BY_GENE.mean(axis=1)),
        ("code", ENTREZ),
    ],
)
def test_annotations_are_no_samples(tmp_path, position, name, cells):
    annotated = BY_GENE.copy()
    annotated.insert(position, name, cells)
    annotated.to_csv(path := tmp_path / "genes.txt", sep="\t")
    assert f"'{name}'" in notes(read(path, transpose=True))
    for exclude in (None, name):
        frame = read(path, transpose=True, exclude=exclude)
        assert frame["sample"].tolist() == list(PATIENTS.index)
        np.testing.assert_allclose(frame[GENES], PATIENTS)


def test_annotations_among_counts_and_honest_samples():
    counts = pd.DataFrame(RNG.poisson(RNG.lognormal(4, 2, (300, 1)) * RNG.lognormal(0, 0.5, (300, 8))))
    counts = counts.add_prefix("ID_").rename(index="g{}".format)
    frame = read(counts.assign(size=RNG.integers(300, 9000, 300)), transpose=True)
    assert frame["sample"].tolist() == list(counts.columns)
    assert len(read(BY_GENE.assign(failed=0.0), transpose=True)) == 41
    assert len(read(BY_GENE.rename(columns={"P-0": "pos"}), transpose=True)) == 40
    assert len(read(BY_GENE.round(), transpose=True)) == 40


def test_numbers_can_name_the_genes_and_exclude_takes_samples(tmp_path):
    BY_GENE.set_axis(pd.Index(ENTREZ, name="Entrez")).to_csv(tmp_path / "a.csv")
    frame = read(tmp_path / "a.csv", transpose=True, exclude=["P-3?", "1956"])
    np.testing.assert_allclose(frame[list(map(str, ENTREZ[1:]))], PATIENTS.iloc[:30, 1:])
    assert frame.shape == (30, 6)


def test_a_forgotten_transpose():
    probes = BY_GENE.set_axis([f"2007{k}_s_at" for k in range(6)])
    accessions = BY_GENE.rename_axis(None).add_prefix("TCGA-")
    entrez = BY_GENE.set_axis(pd.Index(ENTREZ, name="Entrez")).reset_index()
    for table in (BY_GENE, BY_GENE.reset_index(), probes, accessions, entrez):
        with pytest.raises(InputError, match="rows seem to be genes.*--transpose"):
            prepare_studies(table)
    assert "--transpose" in notes(BY_GENE.rename_axis(None))
    assert prepare_studies(read(BY_GENE.reset_index(), exclude="Hugo_Symbol")).target.n_rows == 6
    wide = pd.DataFrame(RNG.normal(size=(12, 400)), PATIENTS.index[:12]).add_prefix("ENSG000")
    for table in (wide, wide.rename_axis(None), wide.rename_axis("gene"), PATIENTS.add_prefix("x_")):
        assert "transpose" not in notes(table)


@pytest.mark.parametrize("footer", [["Mean", "SD"], ["n", "Median", "Std. Dev.", "SEM"], ["min", "max"]])
def test_statistics_below_the_table(tmp_path, footer):
    pd.concat([PATIENTS, PATIENTS.head(len(footer)).set_axis(footer)]).to_csv(tmp_path / "a.csv")
    np.testing.assert_allclose(read(tmp_path / "a.csv")[GENES], PATIENTS)


def test_the_last_gene_may_be_max(tmp_path):
    BY_GENE.to_csv(tmp_path / "a.csv")
    assert "MAX" in read(tmp_path / "a.csv", transpose=True)


def test_gene_names_that_became_dates():
    table = PATIENTS.rename(columns={"KRAS": pd.Timestamp("2020-03-01"), "MYC": "2-Sep", "MAX": "Oct-4"})
    assert "dates: '2020-03-01 00:00:00' and '2-Sep'. Excel" in notes(table)


def test_each_path_can_name_its_sheet(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        PATIENTS.to_excel(book, sheet_name="Expression")
        CLINIC.to_excel(book, sheet_name="Clinical")
        (2 * PATIENTS).to_excel(book, sheet_name="Site #2")
    with pytest.raises(InputError, match="book.xlsx#SHEET"):
        read(path, sheet="Expression", join=path)
    target, others = read_studies(path, [f"{path}#Site #2"], sheet="Expression", join=f"{path}#clinical")
    assert target["age"].tolist() == CLINIC["age"].tolist()[::-1]
    np.testing.assert_allclose(others["Site #2"][GENES], 2 * PATIENTS)


@pytest.mark.parametrize(
    ("cells", "place"), [((">89", ">90"), r"row 4 of the data \(line 5 .*'>90'"), ((np.inf,) * 2, "patient 'P-36'")]
)
def test_a_fault_in_a_joined_file_names_that_file(tmp_path, cells, place):
    clinic = CLINIC.astype(object)
    clinic.iloc[[0, 3], 0] = cells
    clinic.to_csv(tmp_path / "clinic.csv")
    with pytest.raises(InputError, match=f"^In .*clinic.csv, column 'age'.*{place}"):
        prepare_studies(read(PATIENTS, join=tmp_path / "clinic.csv"), covariates=["age"])


def test_rows_are_named_by_id_or_by_their_place_in_the_file(tmp_path):
    gross = PATIENTS.copy()
    gross.iloc[7] *= 100
    assert "(patient 'P-7')" in notes(gross) and "(patient 'P-7')" in notes(gross.reset_index())
    (tmp_path / "a.csv").write_text("Table S1\n" + gross.assign(site=["a", "b"] * 20).to_csv(index=False))
    summary = notes(read(tmp_path / "a.csv", where="site=b"))
    assert "(row 8)" in summary and "Skipped line 1 of" in summary
