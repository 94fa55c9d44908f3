"""The code in the manual and the examples runs, and the manual's links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# tests/service runs this one, against a broker.
EXAMPLES = sorted(set(ROOT.glob("examples/*.py")) - {ROOT / "examples" / "mqtt_feed.py"})


def code_of(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M))


def run(*arguments, folder):
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("page", [page for page in PAGES if code_of(page)], ids=lambda page: page.name)
def test_a_page_s_code_runs(page, tmp_path):
    (tmp_path / "page.py").write_text(code_of(page) + "\nprint('reached the end')", encoding="utf-8")
    printed = run("page.py", folder=tmp_path)
    assert printed.endswith("reached the end\n")
    if page.name.startswith("tutorial"):
        shown = re.findall(r"^```text\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)
        assert printed == "".join(shown) + "reached the end\n"


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_an_example_runs(example, tmp_path):
    assert run(example, folder=tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]


def test_importing_loads_no_extras(tmp_path):
    script = (
        "import sys; from river_catdrift import *; from river_catdrift import outlets; print(*sys.modules)"
    )
    assert not {"aiomqtt", "paho", "plotly", "dask", "distributed", "apprise", "prometheus_client"} & set(
        run("-c", script, folder=tmp_path).split()
    )
