import runpy
import sys
from pathlib import Path

import pandas as pd

EXAMPLE = Path(__file__).parents[2] / "examples" / "autism.py"


def test_the_example_runs_on_a_few_regions(shared_data, tmp_path, monkeypatch, capsys):
    words = ["--data", shared_data, "--regions", 5, "--jobs", 1, "-o", tmp_path]
    monkeypatch.setattr(sys, "argv", [str(word) for word in (EXAMPLE, *words)])
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    printed = " ".join(capsys.readouterr().out.split())
    assert "14 subjects in autism and 25 in control" in printed
    assert "108 subjects in autism and 123 in control" in printed
    assert len(list(tmp_path.rglob("*.html"))) == 4
    assert pd.read_csv(tmp_path / "tested" / "tests.csv").p_value.between(0, 1, "right").all()
