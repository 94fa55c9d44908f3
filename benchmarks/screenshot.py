"""Make docs/report.png, the top of the report on the demo's home. Needs Chromium on PATH.

Run it as `python -m benchmarks.screenshot`.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Browser, Playwright, sync_playwright

PICTURE = Path(__file__).parents[1] / "docs" / "report.png"
WIDTH = 1040
QUIET_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def find_chromium() -> str | None:
    return shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


def launch(playwright: Playwright) -> Browser:
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # Chromium's sandbox refuses to run as root
    return playwright.chromium.launch(
        executable_path=find_chromium(), args=QUIET_FLAGS, chromium_sandbox=not is_root
    )


def main() -> None:
    if not find_chromium():
        raise SystemExit("Put Chromium on PATH.")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        path = Path(folder) / "report.html"
        demo = [sys.executable, "-m", "river_catdrift", "demo", "--seconds", "0", "--report", path]
        subprocess.run(demo, check=True, capture_output=True)
        page = launch(playwright).new_page(viewport={"width": WIDTH, "height": 800})
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-drawn]")
        last = page.locator(".keys").bounding_box()
        clip = {"x": 0, "y": 0, "width": WIDTH, "height": last["y"] + last["height"] + 12}
        page.screenshot(path=PICTURE, full_page=True, clip=clip)
    print(f"Wrote {PICTURE.name}")


if __name__ == "__main__":
    main()
