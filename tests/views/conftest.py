import datetime as dt
import os
import shutil

import pytest

from cppol.views.page import render
from tests.views.browser import watched_page

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module", autouse=True)
def at_noon(fixed_clock):
    """Pages say how old they are, so they are all drawn at one time."""


# Not for the session: Playwright's event loop must be gone before other tests start their own.
@pytest.fixture(scope="module")
def browser():
    chromium = os.environ.get("CPPOL_CHROMIUM") or shutil.which("chromium")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on PATH, or CPPOL_CHROMIUM")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        yield browser
        browser.close()


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a report on a phone, when it was drawn. `page.problems` lists errors, dialogs and requests."""
    contexts = []

    def open_page(overview, html=None, now=None, **options):
        file = tmp_path / f"report-{len(contexts)}.html"
        file.write_text(html or render(overview), encoding="utf-8")
        contexts.append(browser.new_context(viewport={"width": 360, "height": 640}, **options))
        page = watched_page(contexts[-1], file)
        if options.get("java_script_enabled", True):
            page.clock.install(time=now or overview.drawn)
        page.goto(file.as_uri())
        return page

    yield open_page
    for context in contexts:
        context.close()


@pytest.fixture
def phone(browser):
    page = browser.new_page(viewport={"width": 390, "height": 700})
    page.clock.install(time=dt.datetime.now(dt.UTC))
    yield page
    page.close()


@pytest.fixture
def look(visit):
    def open_report(site, now=None):
        return visit(None, site.folder.read("report.html").decode(), now or dt.datetime.now(dt.UTC))

    return open_report
