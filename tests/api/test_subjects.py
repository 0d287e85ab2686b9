"""What must hold for studies of subjects' series."""

import numpy as np
import pandas as pd
import pytest

import kindag
from kindag.view.coordinates import read_coordinates


@pytest.fixture(scope="module")
def series():
    """Dense and Gaussian, so that many graphs score alike and any change in the search shows."""
    table = kindag.simulate.random_example(p=14, n=4800, edges_per_node=4, noise="gaussian").target
    return table.assign(subject=np.arange(4800) // 600)


@pytest.mark.parametrize("method", ["search", "tl"])
def test_the_order_of_subjects_changes_nothing(series, method):
    backwards = series.sort_values("subject", ascending=False, kind="stable")
    fits = [kindag.learn(table, subject="subject", method=method, n_jobs=1) for table in (series, backwards)]
    pd.testing.assert_frame_equal(fits[0].edges, fits[1].edges)


def test_the_order_of_independent_rows_changes_nothing(series):
    rows = series.drop(columns="subject")
    pd.testing.assert_frame_equal(kindag.learn(rows).weights, kindag.learn(rows.sample(frac=1, random_state=0)).weights)


def test_says_when_an_adjustment_has_nothing_left_to_remove(series):
    table = series.assign(mean_fd=series.subject / 10, fd=np.random.default_rng(0).random(len(series)))
    notes = [
        note for note in kindag.learn(table, subject="subject", adjust=["mean_fd", "fd"]).notes if "Centring" in note
    ]
    assert len(notes) == 1
    assert "of 'mean_fd'." in notes[0]


@pytest.mark.parametrize("prefix", ["#", "Mean_"])
def test_coordinates_match_the_region_codes_of_per_subject_files(prefix):
    regions = pd.DataFrame({"name": ["Thal.L", "Caud.L"], "code": [10, 11], "x": [1, 4], "y": [2, 5], "z": [3, 6]})
    assert read_coordinates(regions, [f"{prefix}11", f"{prefix}10"]).tolist() == [[4, 5, 6], [1, 2, 3]]


def test_standard_errors_of_strong_edges_in_series_allow_for_the_scale():
    errors = []
    for seed in range(60):
        a, b = np.random.default_rng(seed).uniform(-1, 1, (2, 1200))
        table = pd.DataFrame({"a": a, "b": 2 * a + b, "subject": np.arange(1200) // 60})
        (edge,) = kindag.learn(table, subject="subject", n_jobs=1).edges.itertuples()
        errors.append((edge.weight - 2) / edge.std_error)
    assert 0.75 < np.std(errors) < 1.25
