import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import kindag

EXPECTED_FAILURES = {
    "check_dtype_object": "A cell that is no number raises InputError, which names it; the check wants a TypeError.",
}


@parametrize_with_checks(
    [kindag.OrderSearch(), kindag.LayerPeeling(), kindag.CovariateLasso()],
    expected_failed_checks=lambda _: EXPECTED_FAILURES,
)
def test_estimators_pass_the_checks(estimator, check):
    check(estimator)


def test_an_outcome_is_ignored_but_studies_in_its_place_are_refused(tmp_path):
    table = kindag.simulate.random_example(p=6).target
    table.to_csv(path := tmp_path / "other.csv", index=False)
    expected = kindag.learn(table).edges
    for y in (table.x0, list("ab") * 50, table[["x0"]]):
        assert kindag.OrderSearch(n_jobs=None).fit(table, y).dag_.edges.equals(expected)
    for studies in (table, [table], {"other": table}, str(path), [path], table.to_numpy()):
        with pytest.raises(kindag.InputError, match="auxiliary="):
            kindag.OrderSearch().fit(table, studies)
