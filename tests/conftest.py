"""What the repository does not hold: the public cohorts, and a browser."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

DATA = Path(os.environ.get("SUBPHENOTYPE_DATA", Path(__file__).parents[2] / "shared" / "data"))


def lacking(reason):
    (pytest.fail if os.environ.get("SUBPHENOTYPE_REQUIRE_DATA") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def data_folder():
    return DATA


@pytest.fixture(scope="module")
def open_page():
    """Open a file in headless Chromium; a console error or a network request fails the test."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        lacking("Chromium is not on the PATH.")
    from playwright.sync_api import sync_playwright

    @contextmanager
    def opened(path, width=1200):
        page, faults = browser.new_page(viewport={"width": width, "height": 900}), []
        page.on("console", lambda line: line.type == "error" and faults.append(line.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or faults.append(r.url))
        page.goto(Path(path).resolve().as_uri())
        yield page
        page.close()
        assert faults == []

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield opened
        browser.close()


@pytest.fixture(scope="module")
def label_faults(open_page):
    """The clipped, overlapping and tiny labels of a page, on a desktop, a phone and paper."""
    script = Path(__file__).with_name("label_faults.js").read_text()

    def faults(path):
        with open_page(path) as page:
            found = page.evaluate(script)
            for medium, width in (("screen", 375), ("print", 672)):  # A4 within its margins
                page.emulate_media(media=medium)
                page.set_viewport_size({"width": width, "height": 800})
                found += [f"{medium} at {width}: {fault}" for fault in page.evaluate(script)]
            return found

    return faults


def pytest_runtest_setup(item):
    if item.get_closest_marker("reference") and not DATA.is_dir():
        lacking("The public cohorts are absent; set SUBPHENOTYPE_DATA to their folder.")
