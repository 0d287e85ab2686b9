from pathlib import Path

import kindag


def test_the_demo_shows_transfer_winning_and_writes_three_reports(kindag_cli):
    outcome = kindag_cli("demo", "-o", "out", "--jobs", 1)
    assert (outcome.status, outcome.err) == (0, "")
    rows = [line.split() for line in outcome.out.splitlines()]
    alone, helped = (next(row for row in rows if row[:1] == [word]) for word in ("target", "with"))
    assert float(helped[3]) > max(float(alone[3]), 0.9)
    assert len(list(Path("out").rglob("report.html"))) == 3
    assert kindag.load("out/wine/model.json").studies["study"].tolist() == ["cultivar 1", "cultivar 2"]
    diabetes = kindag.load("out/diabetes/model.json")
    assert len(diabetes.slopes) == 2 and diabetes.weights.loc["bmi", "progression"] > 0
