"""Folders, joins, filters, transposing and transforms, against the same steps done by hand."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm, rankdata

from kindag import InputError, read
from kindag.data.preparation import prepare_studies
from kindag.reading.sources import read_studies

RNG = np.random.default_rng(0)
SERIES = RNG.normal(size=(3, 30, 4)).round(5)
DATA = pd.DataFrame(RNG.normal(size=(12, 3)), columns=list("abc")).assign(sample=[f"S{k}" for k in range(12)])
CLINIC = pd.DataFrame({"Sample": DATA["sample"], "site": ["north", "south"] * 6, "age": RNG.permutation(12) * 3 + 20})
COUNTS = pd.DataFrame(
    RNG.negative_binomial(2, 1 / RNG.uniform(2, 500, (40, 1)), (40, 25)),
    [f"g{k}" for k in range(39)] + ["NA"],
    [f"s{k}" for k in range(25)],
)
COUNTS.iloc[0, 0] = 0


def test_abide_folder_with_its_phenotypes(tmp_path):
    (tmp_path / "rois").mkdir()
    for k, block in enumerate(SERIES):
        path = tmp_path / "rois" / f"UCLA_1_005000{k}_rois_cc200.1D"
        np.savetxt(path, block, "%.5f", "\t", header="#10\t#11\t#12\t#13", comments="")
    (tmp_path / "pheno.csv").write_text(
        ",SUB_ID,subject,FIQ\n0,50002,50002,-9999\n1,50000,50000,99\n2,50001,50001,120\n"
    )
    frame = read(tmp_path / "rois", join=tmp_path / "pheno.csv")
    np.testing.assert_allclose(frame[["#10", "#11", "#12", "#13"]], SERIES.reshape(90, 4))
    studies = prepare_studies(frame, covariates=["fiq"])
    assert studies.encoding.variables == ("#10", "#11", "#12", "#13") and studies.encoding.series
    assert sorted(studies.target.subject_ids) == ["0050000", "0050001", "0050002"]
    assert (studies.encoding.covariates[0].low, studies.encoding.covariates[0].high) == (99, 120)


def test_adhd_folder_with_runs_and_another_id_column(tmp_path):
    for block, (subject, run) in zip(SERIES, [(1018959, 1), (1018959, 2), (10001, 1)], strict=True):
        frame = pd.DataFrame(block + 100 * run, columns=[f"Mean_200{j}  " for j in range(4)])
        frame.insert(0, "Sub-brick", [f"{t}[?]" for t in range(30)])
        frame.insert(0, "File", "/data/rest.nii.gz")
        (folder := tmp_path / "KKI" / str(subject)).mkdir(parents=True, exist_ok=True)
        frame.to_csv(folder / f"sfnwmrda{subject:07}_session_1_rest_{run}_aal_TCs.1D", sep="\t", index=False)
    frame = read(tmp_path / "KKI", join=pd.DataFrame({"ScanDir ID": [10001, 1018959], "Age": [9.5, 12.25]}))
    assert frame.groupby("Age").size().to_dict() == {9.5: 30, 12.25: 60}
    assert frame["Mean_2000"].std() < 2
    assert prepare_studies(frame).encoding.variables == tuple(f"Mean_200{j}" for j in range(4))
    (folder / "snwmrda0010001_session_1_rest_1_aal_TCs.1D").write_bytes(next(folder.iterdir()).read_bytes())
    with pytest.raises(InputError, match="two versions of subject 0010001"):
        read(tmp_path / "KKI")


def test_each_file_of_a_folder_is_transposed(tmp_path):
    for k, block in enumerate(SERIES):
        np.savetxt(tmp_path / f"sub-0{k + 1}_aal116.txt", block.T)
    frame = read(tmp_path, transpose=True)
    assert frame["subject"].unique().tolist() == ["01", "02", "03"]
    np.testing.assert_allclose(frame.iloc[:, 1:], SERIES.reshape(90, 4))


def test_join_knows_the_spellings_of_an_id():
    data = DATA.head(3).assign(sample=["TCGA.18.3406", "X0050003", "sub-07"])
    other = pd.DataFrame({"barcode": ["7", "50003", "tcga-18-3406"], "age": [30, 20, 10]})
    assert read(data, join=other)["age"].tolist() == [10, 20, 30]


def test_join_matches_ids_not_positions():
    shuffled = pd.concat([CLINIC.iloc[:0:-1], CLINIC.iloc[[5]]]).assign(Sample=lambda f: f["Sample"].str.lower())
    frame = read(DATA, join=shuffled)
    np.testing.assert_array_equal(frame["age"], [np.nan, *CLINIC["age"][1:]])
    studies = prepare_studies(frame)
    assert studies.encoding.variables == ("a", "b", "c")
    assert any("no row for 1 ID" in note and "'S0'" in note for note in studies.notes)
    assert prepare_studies(read(DATA, join=CLINIC, columns=["a", "age"])).encoding.variables == ("a", "age")
    indexed = read(DATA.set_index("sample"), join=CLINIC.set_index("Sample").rename_axis(None))
    assert indexed["age"].tolist() == CLINIC["age"].tolist()


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (pd.concat([CLINIC, CLINIC.head(1).assign(age=1)]), "several rows that differ"),
        (CLINIC.assign(Sample=list("ABCDEFGHIJKL")), "No 'sample' of .* such as 'S0'"),
        (CLINIC.drop(columns="Sample"), "no ID column in common"),
    ],
)
def test_join_refuses_to_guess(other, message):
    with pytest.raises(InputError, match=message):
        read(DATA, join=other)


@pytest.mark.parametrize(
    ("where", "query"),
    [
        ("site=North", "site == 'north'"),
        (["site!=north", "age >= 29"], "site != 'north' and age >= 29"),
        ("age=20,23.0", "age in [20, 23]"),
        ({"age": [20, 26], "site": ["north", "south"]}, "age in [20, 26]"),
    ],
)
def test_where(where, query):
    assert read(DATA, join=CLINIC, where=where)["sample"].tolist() == CLINIC.query(query)["Sample"].tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "site=east"}, "no row has site=east.*'north' and 'south'"),
        ({"where": "sight=north"}, "no column 'sight'"),
        ({"where": "site"}, "not a condition"),
        ({"where": "site<3"}, "compares numbers"),
        ({"exclude": "agee"}, "Did you mean 'age'"),
        ({"transform": "log"}, "negative values.*'a'"),
        ({"transform": "sqrt"}, "transform must be"),
        ({"top_variable": 1}, "at least 2"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        read(DATA, join=CLINIC, **options)


def test_columns_and_exclude():
    assert list(read(DATA, columns=["[ab]"], keep=["sample"]).columns) == ["a", "b", "sample"]
    assert list(read(DATA, exclude=["B", "s*"]).columns) == ["a", "c"]


def test_several_studies_in_one_table():
    target, others = read_studies(DATA, join=CLINIC, study_column="site", target_study="South")
    np.testing.assert_array_equal(target["a"], DATA["a"][1::2])
    np.testing.assert_array_equal(others["north"]["a"], DATA["a"][::2])
    with pytest.raises(InputError, match="no study 'east'.*'north' and 'south'"):
        read_studies(DATA, join=CLINIC, study_column="site", target_study="east")
    assert read_studies(DATA, join=CLINIC, study_column="site", target_study="south", where="site=south")[1] == {}


def test_studies_are_named_by_keys_and_stems(tmp_path):
    paths = [tmp_path / "NYU.csv.gz", tmp_path / "a" / "x.csv", tmp_path / "b" / "x.csv"]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        DATA.to_csv(path, index=False)
    assert list(read_studies(DATA, [*paths, DATA])[1]) == ["NYU", "a/x", "b/x", "study4"]
    assert list(read_studies(DATA, {"first": paths[0], 2: DATA})[1]) == ["first", "2"]
    assert list(read_studies(DATA, DATA)[1]) == ["study1"]


def test_genes_in_rows(tmp_path):
    COUNTS.assign(description="a gene").to_csv(tmp_path / "counts.tsv", sep="\t")
    COUNTS.assign(symbol=COUNTS.index.str.replace("NA", "NA ")).to_parquet(tmp_path / "last.parquet", index=False)
    for source in (tmp_path / "last.parquet", tmp_path / "counts.tsv", COUNTS):
        frame = read(source, transpose=True)
        assert frame["sample"].tolist() == list(COUNTS.columns) and list(frame.columns[1:]) == list(COUNTS.index)
        np.testing.assert_array_equal(frame.iloc[:, 1:], COUNTS.T)
    assert any("raw counts" in note for note in prepare_studies(frame).notes)
    assert not any("raw counts" in note for note in prepare_studies(read(frame, transform="log")).notes)


def test_transforms_and_the_most_variable_genes():
    genes = COUNTS.T.assign(age=np.arange(25) % 7 * 1000)
    logs = np.log1p(COUNTS.T)
    target, others = read_studies(genes, [genes.iloc[:9, ::-1]], transform="log", top_variable=5, keep=["age"])
    top = [name for name in logs if name in logs.var().nlargest(5)]
    assert list(target.columns) == [*top, "age"] and set(others["study1"].columns) == {*top, "age"}
    np.testing.assert_allclose(target, logs[top].assign(age=genes["age"]))
    np.testing.assert_allclose(read(COUNTS.T + 1, transform="log"), logs)
    np.testing.assert_allclose(read(COUNTS.T, transform="rank"), norm.ppf((rankdata(COUNTS.T, axis=0) - 0.5) / 25))
    with pytest.raises(InputError, match="log1p"):
        prepare_studies(read(COUNTS.T, transform="log"), [read(COUNTS.T + 5, transform="log")])


@pytest.mark.parametrize("prefix", ["sub00", "P0"])
def test_files_named_by_a_whole_id_find_their_phenotypes(tmp_path, prefix):
    for k, block in enumerate(SERIES):
        np.savetxt(tmp_path / f"{prefix}{k}.1D", block)
    phenotypes = pd.DataFrame({"subject": [f"{prefix}{k}" for k in (2, 0, 1)], "age": [30, 10, 20]})
    assert read(tmp_path, join=phenotypes)["age"].unique().tolist() == [10, 20, 30]


def test_frames_made_from_a_read_frame_remember_how_it_was_read(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).random((40, 3)), columns=list("abc")).assign(id=range(40))
    frame = read(table, join=pd.DataFrame({"id": range(40), "age": np.arange(40.0) ** 2 % 17}), transform="log")
    halves = frame[frame.a < frame.a.median()], frame.query("a >= a.median()")
    derived = [
        *halves,
        pd.concat(halves),
        frame - frame.mean(),
        frame.dropna().copy(),
        pickle.loads(pickle.dumps(frame)),
    ]
    for part in (*derived, *(rows for _, rows in frame.groupby(frame.id % 2))):
        encoding = prepare_studies(part).encoding
        assert (encoding.variables, encoding.transform) == (("a", "b", "c"), "log")
    assert prepare_studies(pd.concat([frame, table])).encoding.transform is None
    frame.to_parquet(tmp_path / "saved.parquet")
    assert not pd.read_parquet(tmp_path / "saved.parquet").attrs
