"""Covariates with gaps, in another unit, or said twice."""

import numpy as np
import pandas as pd
import pytest

import kindag
from kindag import InputError
from kindag.data.feature_checks import differ_in_unit
from kindag.data.preparation import prepare_studies


def patients(n=300, seed=0, effect=2.0):
    """a -> b, stronger with age. The batch shifts c and d, which share no edge."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.uniform(-1, 1, (n, 4)), columns=list("abcd"))
    age, batch = rng.uniform(40, 85, n), rng.choice(["one", "two"], n)
    frame["b"] += (0.8 + 0.03 * (age - 60)) * frame["a"]
    frame[["c", "d"]] += effect * (batch == "two")[:, None]
    return frame.assign(age=age, batch=batch)


def with_gaps(frame, name, share):
    return frame.assign(**{name: frame[name].mask(np.arange(len(frame)) < share * len(frame))})


def pairs(dag):
    return {"".join(sorted(pair)) for pair in zip(dag.edges["source"], dag.edges["target"], strict=True)}


@pytest.mark.parametrize("role", ["adjust", "covariates"])
@pytest.mark.parametrize(("share", "effect"), [(0.2, 2.0), (0.7, 2.0), (0.01, 30.0)])
def test_gaps_leave_no_confounding(role, share, effect):
    target, other = (with_gaps(patients(n, n, effect), "batch", share) for n in (300, 600))
    assert pairs(kindag.learn(target, n_jobs=1, **{role: ["batch"]})) == {"ab"}
    assert pairs(kindag.learn(patients(60, 1, effect), [other], n_jobs=1, **{role: ["batch"]})) == {"ab"}


def test_harmless_gaps_cost_no_rows():
    rng = np.random.default_rng(0)
    extra = pd.DataFrame(rng.normal(size=(300, 20))).add_prefix("x").mask(rng.random((300, 20)) < 0.05)
    assert prepare_studies(patients().join(extra), covariates=list(extra)).target.n_rows == 300
    assert prepare_studies(with_gaps(patients(), "age", 0.05), covariates=["age"]).target.n_rows == 300


def test_a_column_that_is_hardly_ever_known():
    rare = with_gaps(patients(seed=1), "batch", 0.96)
    with pytest.raises(InputError, match="only 12 of 300 rows have 'batch'.*leave it out"):
        prepare_studies(rare, adjust=["batch"])
    for other in (rare, rare.drop(columns="batch")):
        (study,) = prepare_studies(patients(), [other], adjust=["batch"]).auxiliary
        assert study.n_rows == 300 and not study.nuisance.any()


def test_a_series_without_its_covariate_is_left_out_only_among_many():
    frame = patients(1200).assign(subject=np.arange(1200) // 30, age=np.arange(1200) // 30 * 7 % 41)
    for share, subjects in [(0.05, 40), (0.5, 20)]:
        study = prepare_studies(with_gaps(frame, "age", share), covariates=["age"], subject="subject").target
        assert len(study.subject_ids) == subjects and study.n_rows == 30 * subjects


def test_a_restated_covariate_gets_no_slopes():
    frame = patients(effect=0.0)
    expected = kindag.learn(frame, covariates=["age", "batch"], n_jobs=1).at(age=80).weights
    assert expected.loc["a", "b"] == pytest.approx(1.4, abs=0.15)
    frame = frame.assign(days=frame["age"] * 365.25, second=frame["batch"] == "two")
    dag = kindag.learn(frame, covariates=["age", "days", "batch", "second"], n_jobs=1)
    np.testing.assert_allclose(dag.at(age=80).weights, expected, atol=1e-8)
    with pytest.raises(InputError, match="restates an earlier covariate"):
        dag.at(days=30_000)


def test_rounded_copies_and_sums_restate_and_a_square_does_not():
    frame = patients().assign(dose=patients(seed=1)["age"])
    frame = frame.assign(years=frame["age"] // 1, both=frame["age"] + frame["dose"], square=frame["age"] ** 2)
    studies = prepare_studies(with_gaps(frame, "both", 0.02), covariates=["age", "dose", "years", "both", "square"])
    assert [feature.name for feature in studies.encoding.covariates] == ["age", "dose", "square"]


@pytest.mark.parametrize("factor", [365.25, 12, 1 / 100])
def test_a_covariate_in_another_unit(factor):
    other = patients(seed=1).assign(age=lambda frame: frame["age"] * factor)
    with pytest.raises(InputError, match="study 'b', the covariate 'age'.*another unit"):
        prepare_studies(patients(), {"b": other}, covariates=["age"])
    assert len(prepare_studies(patients(), {"b": other}, adjust=["age"]).auxiliary) == 1


def test_other_populations_are_not_other_units():
    rng = np.random.default_rng(0)
    assert not differ_in_unit(rng.uniform(8, 12, 50), rng.uniform(40, 90, 50))
    assert not any(differ_in_unit(rng.lognormal(0, 1.5, 20), rng.lognormal(0, 1.5, 200)) for _ in range(300))
