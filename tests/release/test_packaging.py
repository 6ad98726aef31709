"""What gets installed: the wheels, and the locked versions."""

import re
import subprocess
import sys
import tomllib
import zipfile

import httpx
import pytest
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.processes import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def unpacked_wheel(project, folder):
    (wheel,) = WheelBuilder(str(project)).build(directory=str(folder), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "site")
    return folder / "site"


def files(root, folders):
    paths = (path for folder in folders for path in (root / folder).rglob("*") if path.is_file())
    return {path.relative_to(root) for path in paths if path.suffix != ".pyc"}


def test_the_wheel_is_whole_and_runs_away_from_the_checkout(tmp_path, open_stack):
    site = unpacked_wheel(ROOT, tmp_path)
    folders = {path.parent.name for path in ROOT.glob("*/__init__.py")} | {"templates"}
    folders -= {"tests", "benchmarks"}
    assert files(site, folders) == files(ROOT, folders)
    with open_stack("embedded", env={"PYTHONPATH": str(site)}, fresh=True) as stack:
        stack.web.command += ["--tools", str(site / "sandbox" / "contracts")]
        stack.start()
        assert "payments.refund" in {tool["name"] for tool in stack.agent.listed("/tools")}
        with httpx.Client(base_url=stack.url, trust_env=False, timeout=60) as browser:
            for path in ("/admin/login/", "/api/docs"):
                assets = re.findall(r'(?:href|src)="(/static/[^"]+)"', browser.get(path).text)
                assert {browser.get(asset).status_code for asset in assets} == {200}


def test_the_demo_runs_from_the_wheel(tmp_path, open_stack):
    site = unpacked_wheel(ROOT, tmp_path)
    with open_stack("embedded", env={"PYTHONPATH": str(site)}, fresh=True) as stack:
        story = stack.cli("demo", "--exit", "--port", stack.port).stdout
    assert re.findall(r"(\d) refunds?,", story) == ["2", "1", "1", "1"], story
    for told in ("$40.00 paid out", "₩90,000", "credits given: 1", "would have held"):
        assert told in story
    assert story.count("no tag of ours") == 2


def test_the_client_wheel_imports_no_part_of_the_server(tmp_path):
    site = unpacked_wheel(ROOT / "client", tmp_path)
    assert files(site, ["oncely_client"]) == files(ROOT / "client", ["oncely_client"])
    script = "import sys, oncely_client; sys.exit(bool({'django', 'foundation'} & {*sys.modules}))"
    subprocess.run([sys.executable, "-c", script], cwd=site, check=True)


@pytest.mark.parametrize(
    ("lock", "wanted"),
    [
        ("runtime", PROJECT["dependencies"]),
        ("dev", PROJECT["dependencies"] + PROJECT["optional-dependencies"]["dev"]),
    ],
)
def test_the_locks_cover_the_dependencies(lock, wanted):
    lines = (ROOT / f"locks/{lock}.txt").read_text().splitlines()
    pins = dict(line.split()[0].split("==") for line in lines)
    for need in map(Requirement, wanted):
        pin = pins.get(canonicalize_name(need.name))
        assert pin and pin in need.specifier, f"{need}: run `make lock`"
