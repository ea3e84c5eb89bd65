import pytest
from playwright.sync_api import expect, sync_playwright

from tests.system.stack import Up
from tests.web.browsing import chromium

PATIENCE_MS = 60_000


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Up(tmp_path_factory.mktemp("server"), "--cpu-workers=1") as up:
        yield up


@pytest.fixture
def open_page(server):
    """Each page is another person's browser. None of them may log an error or leave the server."""
    problems = []

    def new_page(*, refusals_expected=False):
        def is_fault(line):
            return line.type == "error" and not (refusals_expected and "404" in line.text)

        # Without a GPU, a moving progress bar would take a core from the work that it shows.
        page = browser.new_page(base_url=server.url, reduced_motion="reduce")
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", lambda line: is_fault(line) and problems.append(line.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("request", lambda r: r.url.startswith(server.url) or problems.append(r.url))
        return page

    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium())
        yield new_page
        browser.close()
    assert problems == []
