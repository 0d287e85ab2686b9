"""The wheel is whole, and works away from the checkout in a folder that cannot be written."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[2]
# Root ignores permissions until it gives up the right to.
UNPRIVILEGED = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
needs_permissions = pytest.mark.skipif(bool(UNPRIVILEGED) and not shutil.which("setpriv"), reason="root needs setpriv")


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    folders = [folder, *(path for path in folder.rglob("*") if path.is_dir())]
    for path in folders:
        path.chmod(0o555)
    yield folder
    for path in folders:
        path.chmod(0o755)


def test_the_wheel_holds_every_file_of_the_package(installed):
    def files(folder):
        return {path.relative_to(folder) for path in folder.rglob("*.*") if "__pycache__" not in path.parts}

    assert files(installed / "kindag") == files(ROOT / "src" / "kindag")


@needs_permissions
@pytest.mark.parametrize(("protected", "reason"), [("out", "Permission denied"), ("out/model.json", "write-protected")])
def test_a_protected_output_is_refused_before_the_fit(tmp_path, protected, reason):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "model.json").touch()
    (tmp_path / protected).chmod(0o555)
    words = [*UNPRIVILEGED, sys.executable, "-m", "kindag", "fit", "unread.csv", "-o", "out"]
    result = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 2 and reason in result.stderr


@needs_permissions
@pytest.mark.parametrize("home_is_writable", [True, False])
def test_kernels_find_a_cache_in_a_read_only_install(installed, tmp_path, home_is_writable):
    home = tmp_path if home_is_writable else installed
    environment = {"PATH": os.environ["PATH"], "PYTHONPATH": str(installed), "HOME": str(home), "TMPDIR": str(tmp_path)}
    code = "from kindag.scores.shape import shape_gain as kernel; print(kernel.stats.cache_path)"
    result = subprocess.run(
        [*UNPRIVILEGED, sys.executable, "-c", code], env=environment, cwd=tmp_path, capture_output=True, text=True
    )
    assert Path(result.stdout.strip()).is_relative_to(tmp_path), result.stderr
    assert ("NUMBA_CACHE_DIR" in result.stderr) != home_is_writable
    assert [path.name for path in tmp_path.iterdir()] == ([".cache"] if home_is_writable else [])
