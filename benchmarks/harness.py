"""What the benchmarks share: options, timing, and writing their tables into the docs."""

import argparse
import re
import time
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).parents[1]
PAGES = ROOT / "docs" / "benchmarks"
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS"), "1")


def parser(description, seeds=20):
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data", help="the public data folder")
    options.add_argument("--seeds", type=int, default=seeds)
    return options


def cpu_timed(function, *args, **kwargs):
    """The result and the CPU seconds that it took."""
    start = time.process_time()
    result = function(*args, **kwargs)
    return result, time.process_time() - start


def markdown(rows, digits=3):
    table = pd.DataFrame(rows).map(
        lambda x: "" if pd.isna(x) else f"{x:.{digits}f}" if isinstance(x, float) else str(x)
    )
    lines = [table.columns, ["---"] * table.shape[1], *table.to_numpy()]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def publish(page, name, text):
    """Print the text, and put it between `<!-- name -->` and `<!-- /name -->` in docs/benchmarks/<page>.md."""
    print(text, end="\n\n", flush=True)
    path, start, end = PAGES / f"{page}.md", f"<!-- {name} -->", f"<!-- /{name} -->"
    path.write_text(re.sub(f"{start}.*?{end}", lambda _: f"{start}\n{text}\n{end}", path.read_text(), flags=re.DOTALL))
