"""Compiled code is kept between runs, and never outlives a change to any kernel's source."""

import ast
import os
import shutil
import subprocess
import sys

from kindag.runtime.kernels import PACKAGE, kernel_sources

IMPORT = "from kindag.runtime.kernels import kernel\n"


def test_a_change_to_a_kernel_in_another_file_is_compiled_again(tmp_path):
    package = tmp_path / "kindag"
    (package / "runtime").mkdir(parents=True)
    (package / "__init__.py").touch()
    shutil.copy(PACKAGE / "runtime" / "kernels.py", package / "runtime")
    (package / "outer.py").write_text(f"{IMPORT}from kindag.inner import inner\n@kernel\ndef outer(): return inner()\n")

    def run(answer):
        (package / "inner.py").write_text(f"{IMPORT}@kernel\ndef inner(): return {answer}\n")
        code = "from kindag.outer import outer; print(outer(), len(outer.stats.cache_hits))"
        words, environment = [sys.executable, "-B", "-c", code], os.environ | {"PYTHONPATH": str(tmp_path)}
        return subprocess.run(words, env=environment, capture_output=True, text=True, check=True).stdout.split()

    assert [run(1), run(1), run(2)] == [["1", "0"], ["1", "1"], ["2", "0"]]


def test_the_digest_covers_all_that_is_compiled_in():
    """Kernels freeze the constants that they import, so those must come from files that count too."""
    sources = kernel_sources()
    assert PACKAGE / "runtime" / "kernels.py" in sources
    assert [path.name for path in PACKAGE.rglob("*.py") if "njit" in path.read_text("utf-8")] == ["kernels.py"]
    for text in sources.values():
        tree = ast.parse(text)
        functions = [node for node in tree.body if isinstance(node, ast.FunctionDef) and node.decorator_list]
        body = [node for function in functions for line in function.body for node in ast.walk(line)]
        used = {node.id for node in body if isinstance(node, ast.Name)}
        for node in tree.body:
            if isinstance(node, ast.ImportFrom) and node.module.startswith("kindag."):
                home = PACKAGE.parent.joinpath(*node.module.split("."))
                for name in used & {alias.name for alias in node.names}:
                    assert {home.with_suffix(".py"), home / f"{name}.py"} & set(sources), name
