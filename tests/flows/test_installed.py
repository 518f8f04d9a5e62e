"""The wheel, installed outside the checkout, on a machine that has never run Prefect."""

import re
import zipfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.monitors import Site
from tests.services.programs import BIN, PATIENCE, Loopback, eventually

ROOT = Path(__file__).parents[2]
_CONNECT = "import time, flows.api; flows.api.connect(); print('connected', flush=True); time.sleep(3600)"


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    """Its folder has the wheel and its installed files. The libraries are those of this environment."""
    folder = tmp_path_factory.mktemp("machine")
    machine = Loopback(folder / "site")
    machine.run(BIN / "python", "-m", "hatchling", "build", "-t", "wheel", "-d", machine.folder, cwd=ROOT)
    install = (
        "install",
        "--no-deps",
        "--no-index",
        "--disable-pip-version-check",
        "--target",
        machine.folder,
    )
    machine.run(BIN / "python", "-m", "pip", *install, *machine.folder.glob("*.whl"))
    # Telemetry is left to cppol's own defaults.
    ours = ("PREFECT_", "GX_", "DO_NOT_TRACK")
    machine.environment = {k: v for k, v in machine.environment.items() if not k.startswith(ours)}
    machine.environment["PREFECT_HOME"] = str(folder / "new" / ".prefect")
    (folder / "new").mkdir()
    return machine


@pytest.fixture
def project(tmp_path):
    """A user's folder, with their own modules named like cppol's."""
    (tmp_path / "flows").mkdir()
    for name in ("tasks.py", "flows/__init__.py"):
        (tmp_path / name).write_text("raise SystemExit('This module belongs to the user')")
    return tmp_path


def still_running(machine):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("PREFECT_HOME") == machine.environment["PREFECT_HOME"]:
                found.append(process.cmdline())
    return found


def test_the_wheel_holds_every_source_file_and_shadows_nothing(machine):
    with zipfile.ZipFile(next(machine.folder.glob("*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    paths = (
        path for top in ("cppol", "flows", "tasks") for path in (ROOT / top).rglob("*") if path.is_file()
    )
    assert packed == {path.relative_to(ROOT).as_posix() for path in paths if "__pycache__" not in path.parts}
    assert not packed & {"flows/__init__.py", "tasks/__init__.py"}


def test_help_loads_no_heavy_library(machine, project):
    output = machine.run(machine.folder / "bin/cppol", "--help", cwd=project, PYTHONVERBOSE="1")
    assert "Usage: cppol" in output
    assert str(machine.folder / "flows/cli/main.py") in output
    for library in ("prefect", "great_expectations", "matplotlib", "pandas"):
        assert f"import '{library}'" not in output
    assert "import 'cyclopts'" in output


def test_show_and_status_load_no_heavy_library(machine, project):
    site = Site(project / "monitor")
    site.add_day(1, anchors=100, pool=200)
    site.run(1)
    for command in ("show", "status"):
        output = machine.run(machine.folder / "bin/cppol", command, "monitor", cwd=project, PYTHONVERBOSE="1")
        loaded = [
            name
            for name in ("pandas", "prefect", "great_expectations", "matplotlib", "numba", "sklearn")
            if f"import '{name}'" in output
        ]
        assert loaded == []


def test_the_readmes_python_example_runs(machine, project):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)
    output = machine.run(BIN / "python", "-c", f"{example}print(cppol.__file__)", cwd=project)
    assert output.splitlines() == ["ok ['known']", str(machine.folder / "cppol/__init__.py")]


def test_the_demo_runs_on_a_temporary_server_and_leaves_nothing_running(machine, project):
    with machine.start(machine.folder / "bin/cppol", "demo", cwd=project) as demo:
        assert demo.process.wait(PATIENCE) == 0, demo.output()
        assert still_running(machine) == []
    assert "Traceback" not in demo.output()
    assert str(project / "cppol-demo/report.html") in demo.output()
    assert Path(machine.environment["PREFECT_HOME"], "prefect.db").exists()
    assert machine.hosts() == {"127.0.0.1"}


def test_the_temporary_server_does_not_outlive_a_kill_9(machine):
    with machine.start(BIN / "python", "-c", _CONNECT) as command:
        command.until(lambda: "connected" in command.output())
        assert any("uvicorn" in line for line in still_running(machine))
        command.process.kill()
        eventually(lambda: not still_running(machine))
