"""One table, saved in many ways, reads back the same, or stops with a message that says why."""

import gzip
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kindag import InputError, read
from kindag.data.preparation import prepare_studies
from kindag.reading.plain import read_plain
from kindag.reading.spreadsheet_text import escape, escape_frame, unescape

CLEAN = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3)).round(4), columns=["Größe", "p44/42", "c d"])
CSV = CLEAN.to_csv(index=False)
HEADER, BODY = CSV.split("\n", 1)
QUICK = settings(max_examples=60, deadline=None, derandomize=True)


def saved(folder, content, name="data.csv"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def assert_clean(frame):
    assert list(frame.columns) == list(CLEAN.columns)
    np.testing.assert_allclose(frame.to_numpy(float), CLEAN.to_numpy(), rtol=1e-12)


FORMS = {
    "tabs": CLEAN.to_csv(index=False, sep="\t"),
    "semicolons and decimal commas": CLEAN.to_csv(index=False, sep=";", decimal=","),
    "tabs and decimal commas": CLEAN.to_csv(index=False, sep="\t", decimal=","),
    "quoted decimal commas": CLEAN.to_csv(index=False, decimal=","),
    "aligned with spaces": CLEAN.rename(columns={"c d": '"c d"'}).to_string(index=False),
    "byte-order mark": CSV.encode("utf-8-sig"),
    "windows": CSV.replace("\n", "\r\n").encode("cp1252"),
    "utf-16": CLEAN.to_csv(index=False, sep="\t").encode("utf-16"),
    "old mac": CSV.replace("\n", "\r"),
    "decomposed accents": CSV.replace("ö", "o\u0308"),
    "titles": "Results of 2024,,\nexported by the scanner\n,,\n" + CSV,
    "comments": "# one, two, three\n# source: lab\n" + CSV,
    "names in a comment": "# " + CSV,
    "declared separator": "sep=;\n" + CLEAN.to_csv(index=False, sep=";"),
    "group names": "Body,,Other\n" + CSV,
    "units": f"{HEADER}\ncm,mg,mg\n{BODY}",
    "empty rows": f"\n{HEADER}\n\n" + BODY.replace("\n", "\n,,\n  \n", 3) + "\n\n",
    "spaces": CSV.replace(",", " , "),
    "separator at the end": CSV.replace("\n", ",\n"),
    "separator after the names": f"{HEADER},\n{BODY}",
    "separator after the numbers": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "totals": CSV + "Total,1.0,2.0\n",
    "long minus": CSV.replace("-", "\N{MINUS SIGN}"),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_text_read_as_the_clean_table(tmp_path, form):
    assert_clean(read(saved(tmp_path, FORMS[form])))


@pytest.mark.parametrize("name", ["a.csv.gz", "a.CSV.bz2", "a.csv.xz", "a.csv.zip"])
def test_compressed(tmp_path, name):
    CLEAN.to_csv(tmp_path / name, index=False)
    assert_clean(read(tmp_path / name))


def test_binary_formats_and_frames(tmp_path):
    CLEAN.to_parquet(tmp_path / "a.parquet")
    np.save(tmp_path / "a.npy", CLEAN.to_numpy())
    for source in (tmp_path / "a.parquet", pl.from_pandas(CLEAN), pl.from_pandas(CLEAN).lazy()):
        assert_clean(read(source))
    array = read(tmp_path / "a.npy")
    assert list(array.columns) == ["x0", "x1", "x2"]
    assert_clean(array.set_axis(CLEAN.columns, axis=1))


def test_a_large_parquet_file_keeps_its_columns_and_index(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).random((22_000, 200), np.float32)).add_prefix("v")
    frame.insert(3, "site", "north")
    frame.insert(9, "count", 7)
    frame.index = pd.Index(np.arange(len(frame))[::-1].copy(), name="sample")
    frame.to_parquet(tmp_path / "a.parquet", compression=None, use_dictionary=False)
    pd.testing.assert_frame_equal(read(tmp_path / "a.parquet"), frame)


def test_workbooks(tmp_path):
    with pd.ExcelWriter(tmp_path / "one.xlsx") as book:
        pd.DataFrame().to_excel(book, sheet_name="empty")
        CLEAN.to_excel(book, sheet_name="data", index=False, startrow=2)
        pd.DataFrame({"field": ["a", "b"], "meaning": ["height", "weight"]}).to_excel(
            book, sheet_name="read me", index=False
        )
        book.sheets["data"]["A1"] = "A title"
    assert_clean(read(tmp_path / "one.xlsx"))
    with pd.ExcelWriter(tmp_path / "two.xlsx") as book:
        (CLEAN * 2).to_excel(book, sheet_name="before", index=False)
        CLEAN.to_excel(book, sheet_name="after", index=False)
    with pytest.raises(InputError, match="two.xlsx has the sheets 'before' and 'after'"):
        read(tmp_path / "two.xlsx")
    assert_clean(read(tmp_path / "two.xlsx", sheet="After"))


def test_no_header_and_integer_names(tmp_path):
    assert_clean(read(saved(tmp_path, BODY)).set_axis(CLEAN.columns, axis=1))
    assert list(read(saved(tmp_path, "10,11,26\n" + BODY)).columns) == ["10", "11", "26"]
    whole = "10,11,26\n" + (CLEAN * 100).round().astype(int).to_csv(index=False, header=False)
    assert read(saved(tmp_path, whole)).shape == (31, 3)
    assert list(read(saved(tmp_path, whole), header=True).columns) == ["10", "11", "26"]


def test_gaps_in_the_first_row_do_not_cost_it(tmp_path):
    frame = read(saved(tmp_path, f"{HEADER}\n,,0.5\n{BODY}"))
    assert list(frame.columns) == list(CLEAN.columns) and len(frame) == 31
    assert len(read(saved(tmp_path, f",,0.5\n{BODY}"))) == 31


@pytest.mark.parametrize("text", [CLEAN.to_csv(), CLEAN.to_csv().removeprefix(",")], ids=["pandas", "R"])
def test_an_unnamed_index_is_no_variable(tmp_path, text):
    studies = prepare_studies(saved(tmp_path, text))
    assert studies.encoding.variables == tuple(CLEAN.columns)
    np.testing.assert_allclose(studies.encoding.centre, CLEAN.mean())


def test_another_code_page_can_be_named(tmp_path):
    path = saved(tmp_path, ("рост,вес,пульс\n" + BODY).encode("cp1251"))
    assert list(read(path, encoding="cp1251").columns) == ["рост", "вес", "пульс"]


def with_cell(text):
    lines = CSV.split("\n")
    lines[7] = re.sub(",.*,", f",{text},", lines[7])
    return "\n".join(lines)


REFUSED = {
    "": "data.csv is empty",
    HEADER: "data.csv has no rows",
    with_cell("oops"): r"data.csv, column 'p44/42' .* row 7 of the data \(line 8 .*'oops'",
    "A title\n\n" + with_cell("#DIV/0!"): "line 10 .*#DIV/0!",
    with_cell('"1,500"'): "line 8 .*'1,500'.*thousands",
    "a;b\n" + "12;340\n2.544;7\n3;90\n" * 3: "line 3 .*'2.544'.*thousands",
    with_cell("inf"): "column 'p44/42' has an infinite value .* row 7",
    with_cell("1,2"): "line 8 has 4 cells",
    with_cell('"2'): "data.csv.* line 8",
    CSV + "0.1,0.": "line 32 has 2 cells",
    CSV.replace("c d", "Größe"): "2 different columns are named 'Größe'",
    CLEAN.head(3).to_csv(index=False): "too few rows",
    CLEAN[["c d"]].to_csv(index=False): "only one column, 'c d'",
}


@pytest.mark.parametrize("text", REFUSED, ids=range(len(REFUSED)))
def test_what_cannot_be_used_is_named(tmp_path, text):
    with pytest.raises(InputError, match=REFUSED[text]):
        prepare_studies(saved(tmp_path, text))


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.xlsx", "a.parquet", "a.npy", "a.zip"])
def test_missing_and_damaged_files(tmp_path, name):
    with pytest.raises(InputError, match=f"{name} does not exist"):
        read(tmp_path / name)
    for content in (b"", gzip.compress(CSV.encode())[:200], np.random.default_rng(0).bytes(3000)):
        with pytest.raises(InputError, match=name):
            prepare_studies(saved(tmp_path, content, name))


def test_a_pickled_array_is_not_run(tmp_path):
    np.save(tmp_path / "a.npy", np.array([[{}, {}]]), allow_pickle=True)
    with pytest.raises(InputError, match="a.npy"):
        read(tmp_path / "a.npy")


@QUICK
@given(
    seed=st.integers(0, 1000),
    shape=st.tuples(st.integers(5, 80), st.integers(2, 6)),
    dialect=st.sampled_from([(",", "."), (";", "."), (";", ","), ("\t", "."), ("\t", ","), (" ", "."), ("|", ".")]),
    gap=st.sampled_from(["NA", "NaN", ""]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    ids=st.booleans(),
)
def test_any_written_table_comes_back(tmp_path_factory, seed, shape, dialect, gap, encoding, ids):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=shape) * 10.0 ** rng.integers(-8, 8, shape[1])).add_prefix("é")
    frame = frame.mask((rng.random(shape) < 0.1) & (np.arange(shape[1]) > 0))
    written = frame.assign(id=[f"S {k}, left" for k in range(len(frame))]) if ids else frame
    path, (sep, decimal) = tmp_path_factory.getbasetemp() / "table.txt", dialect
    gap = gap or ("NA" if sep == " " else "")
    written.to_csv(path, sep=sep, decimal=decimal, na_rep=gap, encoding=encoding, index=False)
    pd.testing.assert_frame_equal(read(path), written, rtol=1e-12, atol=0, check_dtype=False)


@settings(QUICK, max_examples=300)
@given(
    st.lists(st.sampled_from([*',,,;\t \n\n\n"#', "1", "2.5", "3,5", "a", "NA", "Total", "sep=", "```"]), max_size=60)
)
def test_any_text_gives_a_table_or_an_input_error(tmp_path_factory, pieces):
    path = saved(tmp_path_factory.getbasetemp(), "".join(pieces))
    for reader in (read, read_plain, lambda source: read(source, transpose=True), prepare_studies):
        try:
            reader(path)
        except InputError as error:
            assert "data.csv" in str(error)


@QUICK
@given(st.text("'=+-@\tab", max_size=5))
def test_escaping_is_undone(text):
    assert unescape(escape(text)) == text and not escape(text).startswith(tuple("=+-@\t"))


def test_names_come_back_unchanged(tmp_path):
    names = ["=cmd()", "<script>", 'a"b', "'=x", "NA", "007", "1.10", "-3", "a,b", "a;b", "#10", "# of cells", "x y"]
    edges = pd.DataFrame({"source": names, "target": names[::-1], "weight": -np.arange(len(names)) / 2})
    escape_frame(edges).to_csv(tmp_path / "edges.csv", index=False)
    assert "\n'=cmd()," in (tmp_path / "edges.csv").read_text()
    assert read_plain(tmp_path / "edges.csv", numeric=["weight"]).to_numpy().tolist() == edges.to_numpy().tolist()
    escape_frame(pd.DataFrame(np.full((6, len(names)), 0.5), columns=names)).to_csv(tmp_path / "a.csv", index=False)
    assert list(read(tmp_path / "a.csv").columns) == names


def test_plain_tables(tmp_path):
    regions = read_plain(saved(tmp_path, "Atlas;\nName;X\nleft hip;1,5\n\n007;-2\n"), numeric=["x"])
    assert regions.to_dict("list") == {"Name": ["left hip", "007"], "X": [1.5, -2.0]}
    tiers = read_plain(saved(tmp_path, "# earliest first\na,b\nc\n"), header=False)
    assert tiers.to_dict("index") == {2: {0: "a", 1: "b"}, 3: {0: "c", 1: ""}}
    assert read_plain(saved(tmp_path, "a b\nc d\n", "pairs.txt"), header=False).shape == (2, 2)
    assert read_plain(saved(tmp_path, "a b\nc\n", "order.txt"), header=False)[0].tolist() == ["a b", "c"]
