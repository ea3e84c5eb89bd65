"""Using the pages in Chromium."""

import re
import shutil

from playwright.sync_api import expect


def chromium():
    # The first is Chromium without its windows, and takes half of the processor time.
    names = ["chromium-headless-shell", "chromium", "google-chrome"]
    found = next(filter(None, map(shutil.which, names)), None)
    assert found, "This test needs Chromium or Chrome on the PATH."
    return found


def sign_in(page, server):
    page.goto("/")
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill(re.search(r"Password: +(\S+)", server.output())[1])
    click(page, "Sign in")


def click(page, name):
    """The link or button in the page's content whose name starts so."""
    named = re.compile(rf"^\s*{re.escape(name)}")
    main = page.get_by_role("main")
    main.get_by_role("link", name=named).or_(main.get_by_role("button", name=named)).first.click()


def go_to(page, name):
    page.get_by_role("navigation", name="Project").get_by_role("link", name=name).click()


def sees(page, text):
    expect(page.get_by_role("main")).to_contain_text(text)


def row_shown(page):
    page.wait_for_load_state()
    return page.locator("#decision").get_attribute("data-prediction")


def press(page, key):
    """Press a key that must bring another row."""
    before = row_shown(page)
    page.keyboard.press(key)
    expect(page.locator(f"#decision[data-prediction='{before}']")).to_have_count(0)
