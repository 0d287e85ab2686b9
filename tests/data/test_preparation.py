"""Untidy tables give the Studies of their tidy versions."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kindag import InputError
from kindag.data.outliers import gross_rows
from kindag.data.point import encode_point
from kindag.data.preparation import encode_table, prepare_studies


def table(n=80, p=6, seed=0, noise=None):
    """A random tree of causes."""
    rng = np.random.default_rng(seed)
    values = rng.uniform(-1, 1, (n, p)) if noise is None else noise(rng, (n, p))
    for j in range(1, p):
        values[:, j] += rng.choice([-0.9, 0.9]) * values[:, rng.integers(j)]
    return pd.DataFrame(values).add_prefix("v")


def standardised(frame):
    return (frame - frame.mean()) / frame.std(ddof=0)


def assert_prepared_as(studies, clean, *words):
    assert sorted(studies.encoding.variables) == sorted(clean.columns)
    values = studies.target.values[np.argsort(studies.target.table_rows)]
    np.testing.assert_allclose(values, standardised(clean)[list(studies.encoding.variables)], atol=1e-5)
    assert all(word in " ".join(studies.notes) for word in words)


CLEAN, OTHER, ROWS = table(), table(120, seed=1), np.arange(80)
SHUFFLED = np.random.default_rng(0).permutation(80)


def test_clean_input_has_no_notes_and_is_not_changed():
    target, other = CLEAN.copy(), OTHER.to_numpy().copy()
    studies = prepare_studies(target.to_numpy(), [other])
    assert studies.notes == () and studies.encoding.variables[:2] == ("x0", "x1")
    np.testing.assert_allclose(studies.auxiliary[0].values, (OTHER - OTHER.mean()) / CLEAN.std(ddof=0))
    assert target.equals(CLEAN) and np.array_equal(other, OTHER)


NO_VARIABLES = {
    "name": [f"P{k}" for k in ROWS],
    "patient_id": SHUFFLED * 7919,
    "when": pd.date_range("2024-01-01", periods=80),
    "day": pd.date_range("2024-01-01", periods=80)[SHUFFLED].strftime("%d.%m.%Y"),
    "k": ROWS,
    "shuffled": SHUFFLED + 1,
    "volume": ROWS % 20,
    "t": 1.7e9 + ROWS * 0.5 + np.random.default_rng(0).uniform(0, 0.05, 80),
    "ok": ROWS % 3 == 0,
    "gain": 2.0,
    "rounding": np.where(SHUFFLED % 2, 0.1 + 0.2, 0.3),
    "blank": np.nan,
    "rare": np.where(ROWS < 20, SHUFFLED / 7, np.nan),
    "Unnamed: 0": SHUFFLED * 3,
    "v2_copy": CLEAN["v2"],
    "v3_inches": 32 - CLEAN["v3"] / 2.54,
    "a": CLEAN["v0"] + CLEAN["v4"],
    "average": CLEAN.mean(axis=1),
}


@pytest.mark.parametrize("name", NO_VARIABLES)
def test_what_is_no_variable_is_left_out_and_listed(name):
    messy = CLEAN.assign(**{name: NO_VARIABLES[name]})
    for frame in (messy, messy.iloc[:, ::-1]):
        assert_prepared_as(prepare_studies(frame), CLEAN, f"'{name}'")


def test_real_variables_are_not_taken_for_counters():
    for clean in (CLEAN.sort_values("v0"), (CLEAN * 1000).round().sort_values("v1"), CLEAN.rank(), CLEAN.cumsum()):
        assert_prepared_as(prepare_studies(clean), clean)
    named = CLEAN.rename(columns={"v0": "time", "v1": "ID1", "v2": "lipid", "v3": "index"})
    assert_prepared_as(prepare_studies(named), named)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 10_000), st.sampled_from([(40, 150), (60, 60), (300, 30)]), st.booleans(), st.booleans())
def test_sums_and_copies_go_in_any_shape_and_order(seed, shape, gaps, rounded):
    rng, clean = np.random.default_rng(seed), table(*shape, seed)
    a, b, c, d, e, f = rng.choice(clean.columns, 6, replace=False)
    messy = clean.assign(s=clean[a] + clean[b], t=clean[c] + clean[d] + clean[e], the_copy=clean[f])
    messy = messy.iloc[:, rng.permutation(messy.shape[1])].astype(np.float32 if rounded else float)
    messy = messy.mask((rng.random(messy.shape) < 0.02 * gaps) & (messy.columns != f))
    assert sorted(prepare_studies(messy).encoding.variables) == sorted(clean.columns)


def test_a_long_total_is_found():
    items = table(200, 40)
    assert_prepared_as(prepare_studies(items.assign(a=items.sum(axis=1))), items, "'a' (the sum")


def test_other_exact_relations_are_ambiguous_and_little_noise_is_not_exact():
    combination = 2 * CLEAN["v0"] - 3 * CLEAN["v4"]
    with pytest.raises(InputError, match="'c', 'v0' and 'v4' are exact combinations.*exclude"):
        prepare_studies(CLEAN.assign(c=combination))
    noisy = CLEAN.assign(c=combination + 1e-4 * OTHER["v0"])
    assert_prepared_as(prepare_studies(noisy), noisy)


def test_types_offsets_and_units():
    whole = (CLEAN * 1000).round()
    for frame in (whole.astype(int), whole.astype("Int32"), whole.astype(np.float32), whole.astype(str), whole + 1e9):
        assert_prepared_as(prepare_studies(frame), whole)
    assert_prepared_as(prepare_studies(CLEAN * np.logspace(-8, 8, 6)), CLEAN)
    with pytest.raises(InputError, match="too large or too small"):
        prepare_studies(CLEAN * 1e200)


def test_errors_name_the_study_the_column_and_the_row():
    for cell, message in (("n.d.", "row 4 .*'n.d.'"), (np.inf, "infinite.*row 4")):
        bad = OTHER.astype({"v2": object if cell == "n.d." else float})
        bad.loc[3, "v2"] = cell
        with pytest.raises(InputError, match=f"study 'nyu', column 'v2'.*{message}"):
            prepare_studies(CLEAN, {"nyu": bad})
    with pytest.raises(InputError, match="study 'nyu', no column matches"):
        prepare_studies(CLEAN, {"nyu": OTHER.add_suffix("_b")})
    for source in (
        None,
        ROWS,
        np.zeros((9, 2, 2)),
        [[1, 2], [3]],
        CLEAN.to_numpy() * 1j,
        CLEAN.head(0),
        pd.DataFrame(),
    ):
        with pytest.raises(InputError):
            prepare_studies(source)


def test_sentinels_are_gaps_and_honest_nines_are_not():
    coded = CLEAN.copy()
    coded.loc[[2, 9], "v1"], coded.loc[5, "v3"] = -9999, 999
    studies = prepare_studies(coded)
    assert np.argwhere(studies.target.missing).tolist() == [[2, 1], [5, 3], [9, 1]] and "-9999" in studies.notes[0]
    clipped = (CLEAN * 900).round().clip(-999, 999)
    assert prepare_studies(clipped).target.missing is None


def test_few_valued_columns_have_no_shape():
    studies = prepare_studies(CLEAN.assign(sex=SHUFFLED % 2, stage=SHUFFLED % 5))
    assert studies.shapeless == (6, 7) and "--covariates" in studies.notes[0]
    assert prepare_studies(CLEAN.head(8)).shapeless == ()


def test_auxiliary_columns_are_matched_by_name():
    other = OTHER.iloc[:, :0:-1].rename(columns=lambda name: f" {name.upper()}").assign(extra=OTHER["v0"])
    other[" V3"] = 1.0
    studies = prepare_studies(CLEAN, [other])
    present = [False, True, True, False, True, True]
    assert studies.auxiliary[0].present.tolist() == present and studies.auxiliary[0].missing is None
    np.testing.assert_allclose(studies.auxiliary[0].values, (OTHER - OTHER.mean()) / CLEAN.std(ddof=0) * present)
    assert all(f"'{name}'" in " ".join(studies.notes) for name in ("extra", "v0", "v3"))
    overwritten = prepare_studies(CLEAN, [OTHER.assign(v1=OTHER["v5"])]).auxiliary[0]
    assert np.flatnonzero(~overwritten.present).tolist() == [1, 5]


def test_no_data_counts_twice():
    for copy in (CLEAN, CLEAN.iloc[SHUFFLED, ::-1], (CLEAN * 1000 + 5).round(1), CLEAN.iloc[:50, :4]):
        studies = prepare_studies(CLEAN, {"again": copy, "b": OTHER, "c": OTHER * 2})
        assert [study.name for study in studies.auxiliary] == ["b"] and "count twice" in studies.notes[0]
    pooled = prepare_studies(CLEAN, [pd.concat([CLEAN, OTHER])]).auxiliary[0]
    np.testing.assert_allclose(pooled.values, prepare_studies(CLEAN, [OTHER]).auxiliary[0].values)
    assert prepare_studies(CLEAN.round(), [table(seed=0).round().iloc[SHUFFLED // 2]]).auxiliary[0].n_rows == 80


@pytest.mark.parametrize("shape", [(40, 10), (100, 100), (3000, 8)])
def test_a_gross_row_is_left_out(shape):
    clean = table(*shape)
    row, spread = clean.iloc[7], clean.std()
    for gross in (row + 10 * spread, row * 100, row + 1e30, row + 1e4 * (clean.columns == "v3")):
        messy = clean.copy()
        messy.iloc[7] = gross
        assert_prepared_as(prepare_studies(messy), clean.drop(index=7), "row 8")


@pytest.mark.parametrize(
    "noise",
    [
        lambda rng, size: rng.standard_t(5, size),
        lambda rng, size: rng.laplace(size=size),
        lambda rng, size: rng.exponential(size=size),
    ],
)
def test_heavy_tails_are_left_alone(noise):
    assert sum(len(gross_rows(table(200, 30, seed, noise).to_numpy())) for seed in range(100)) <= 2


def test_a_handful_of_honest_rows_is_left_whole():
    assert sum(len(gross_rows(values)) for values in np.random.default_rng(0).uniform(size=(500, 6, 40))) <= 5


def scans(seed=0):
    frame = table(120, seed=seed).assign(subject=np.tile([7, 3, 5], 40))
    return frame.mul(frame["subject"], axis=0).add(100 * frame["subject"], axis=0).assign(subject=frame["subject"])


def test_long_series_are_centred_and_scaled_by_subject():
    frame = scans()
    studies, groups = prepare_studies(frame, subject="subject"), frame.groupby("subject", sort=False)
    expected = (frame.iloc[:, :6] - groups.transform("mean")) / groups.transform("std", ddof=0)
    assert studies.target.series and sorted(studies.target.subject_ids) == ["3", "5", "7"]
    np.testing.assert_allclose(studies.target.values, expected.iloc[studies.target.table_rows])
    np.testing.assert_allclose(
        studies.target.subject_spread, groups.std(ddof=0).loc[list(map(int, studies.target.subject_ids))]
    )
    np.testing.assert_allclose(studies.encoding.scale, np.sqrt(groups.var(ddof=0).mean()))
    new = frame[frame["subject"] == 3]
    np.testing.assert_allclose(encode_table(new * 50, studies.encoding).values, expected.loc[new.index])


def test_a_column_that_is_constant_in_a_subject_is_missing_there():
    frame = scans().assign(age=lambda f: f["subject"] * 2.5)
    frame.loc[frame["subject"] == 5, "v2"] = 0.0
    studies = prepare_studies(frame, subject="subject")
    assert "age" not in studies.encoding.variables and studies.target.missing.sum() == 40
    np.testing.assert_array_equal(studies.target.missing[:, 2], frame["subject"][studies.target.table_rows] == 5)
    assert encode_table(frame[frame["subject"] == 5], studies.encoding).missing[:, 2].all()


def test_few_rows_per_subject_only_cluster():
    studies = prepare_studies(CLEAN.assign(who=ROWS // 4).set_index("who"), subject="who")
    assert_prepared_as(studies, CLEAN)
    assert not studies.target.series and studies.target.subjects.tolist() == (ROWS // 4).tolist()
    with pytest.raises(InputError, match="study1.*no column 'who'"):
        prepare_studies(CLEAN.assign(who=ROWS // 4), [OTHER], subject="who")


PATIENTS = CLEAN.assign(age=SHUFFLED / 2 + 30, smoking=np.array(["never", "former", "current", "never"])[SHUFFLED % 4])


def test_covariates_are_encoded_as_in_the_target():
    other = OTHER.assign(AGE=70.0, smoking=["Never ", "pipe", None] + ["ｆormer.", "Never ", "pipe"] * 39)
    studies = prepare_studies(PATIENTS, [other, table(seed=2)], ["age", "smoking"])
    encoding, (first, second) = studies.encoding, studies.auxiliary
    assert [feature.name for feature in encoding.covariates] == ["age", "smoking=former", "smoking=never"]
    assert [feature.name for feature in encoding.nuisance] == ["smoking=pipe"]
    raw = pd.get_dummies(PATIENTS[["age", "smoking"]], drop_first=True, dtype=float)
    np.testing.assert_allclose(studies.target.covariates, standardised(raw))
    cells = np.array([[70, 0, 1], [70, 0, 0], [70, 39 / 119, 40 / 119], [70, 1, 0]])
    np.testing.assert_allclose(first.covariates[:4], (cells - raw.mean().to_numpy()) / raw.std(ddof=0).to_numpy())
    assert not second.covariates.any() and any("not recorded in 'study2'" in note for note in studies.notes)
    np.testing.assert_allclose(encode_table(PATIENTS[:3], encoding).covariates, studies.target.covariates[:3])
    with pytest.warns(UserWarning, match="not seen 'smoking' = 'cigar'"):
        assert not encode_table(PATIENTS.assign(smoking="cigar"), encoding).covariates[:, 1:].any()


def test_a_covariate_that_is_constant_in_the_target_only_adjusts():
    target = CLEAN.assign(sex="male", dose=1.0)
    encoding = prepare_studies(target, [OTHER.assign(sex=["male", "female"] * 60)], ["sex", "dose"]).encoding
    assert encoding.covariates == () and [feature.name for feature in encoding.nuisance] == ["sex=female"]
    assert not encode_table(CLEAN, encoding).nuisance.any()


def test_covariate_faults():
    assert_prepared_as(prepare_studies(PATIENTS.assign(months=PATIENTS["age"] * 12), covariates="age"), CLEAN, "months")
    typed = PATIENTS.astype({"age": object})
    typed.loc[4, "age"] = "sixty"
    for target, others, covariate, message in [
        (typed, [], "age", "row 5.*'sixty'"),
        (PATIENTS, [], "agee", "Did you mean 'age'"),
        (PATIENTS, [OTHER.assign(smoking=[0, 1] * 60)], "smoking", "numbers in study 'study1' and text in the target"),
        (CLEAN.assign(who=NO_VARIABLES["name"]), [], "who", "80 different labels"),
    ]:
        with pytest.raises(InputError, match=message):
            prepare_studies(target, others, [covariate])


def test_points():
    encoding = prepare_studies(PATIENTS, covariates=["age", "smoking"]).encoding
    assert encode_point({"Age": "60", "smoking": "Never"}, encoding) == pytest.approx({0: 10.25, 1: -0.25, 2: 0.5})
    assert encode_point({"smoking=never": 0.5}, encoding) == {2: 0.0}
    for values in ({"age": "old"}, {"age": np.nan}, {"smoking": "pipe"}, {"sex": "male"}):
        with pytest.raises(InputError, match=next(iter(values))):
            encode_point(values, encoding)


def test_new_rows_need_every_variable():
    encoding = prepare_studies(CLEAN).encoding
    row = encode_table(CLEAN.iloc[[4], ::-1].assign(note="fine"), encoding)
    np.testing.assert_allclose(row.values, standardised(CLEAN).iloc[[4]])
    with pytest.raises(InputError, match="'v5'"):
        encode_table(CLEAN.iloc[:, :5], encoding)


def test_too_many_variables():
    with pytest.raises(InputError, match="limit is 25,000.*top_variable"):
        prepare_studies(np.random.default_rng(0).normal(size=(6, 25_100)))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on address space")
def test_a_memory_cap_is_seen_before_allocating():
    script = """
import resource, numpy, psutil
from kindag.data.preparation import prepare_studies
cap = psutil.Process().memory_info().vms + 2**30
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
prepare_studies(numpy.random.default_rng(0).normal(size=(30, 15_000)))
"""
    last = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr.splitlines()[-1]
    assert "InputError" in last and "GB of memory" in last
