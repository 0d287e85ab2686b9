"""The lung cancer example runs from its command line."""

import runpy
import sys
from pathlib import Path

import pandas as pd

SCRIPT = Path(__file__).parents[2] / "examples" / "lung_cancer.py"


def test_it_prints_every_comparison_and_writes_both_reports(shared_data, tmp_path, monkeypatch, capsys):
    for cohort in ("lung_shedden2008", "lung_tcga_lusc"):
        (tmp_path / cohort).mkdir()
        for name in ("expression.csv", "covariates.csv"):
            pd.read_csv(shared_data / cohort / name).iloc[:, :31].to_csv(tmp_path / cohort / name, index=False)
    monkeypatch.setattr(sys, "argv", ["lung", "--data", str(tmp_path), "--output", str(tmp_path), "--folds", "2"])
    runpy.run_path(str(SCRIPT), run_name="__main__")
    printed = capsys.readouterr().out
    assert "79 patients of HLM" in printed and "130 patients" in printed
    assert printed.count("lasso,") == 4 and printed.count("transfer,") == 3
    assert "nan" not in printed.lower() and "inf" not in printed
    assert {path.name for path in tmp_path.glob("*.html")} == {"adenocarcinoma.html", "squamous_cell.html"}
