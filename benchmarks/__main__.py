"""`python -m benchmarks TOPIC [options]` runs one benchmark; `all` runs each in turn with its defaults."""

import ast
import os
import subprocess
import sys
from pathlib import Path

from benchmarks.harness import ONE_THREAD

SUPPORT = ("_", "harness", "peers", "datasets")
TOPICS = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.py")) if not path.stem.startswith(SUPPORT)}

if len(sys.argv) < 2 or sys.argv[1] not in (*TOPICS, "all"):
    lines = [
        f"  {name:16}{ast.get_docstring(ast.parse(path.read_text())).splitlines()[0]}" for name, path in TOPICS.items()
    ]
    sys.exit("\n".join([__doc__, "", *lines]))
for topic in TOPICS if sys.argv[1] == "all" else sys.argv[1:2]:
    command = [sys.executable, "-m", f"benchmarks.{topic}", *sys.argv[2:]]
    if status := subprocess.run(command, env=os.environ | ONE_THREAD).returncode:
        sys.exit(status)
