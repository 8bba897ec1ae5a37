"""One server and one browser serve all of these tests."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.page.serving import PATIENCE, Server


@pytest.fixture(scope="session")
def running_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server")) as server:
        yield server


@pytest.fixture
def server(running_server):
    yield running_server
    running_server.json("POST", "remove")
    running_server.json("PATCH", "settings", {"scale": 2, "model": None, "unit": None, "palette": "ironbow"})


@pytest.fixture(scope="module")  # Playwright holds the thread's event loop, which other tests need.
def browser():
    if not (program := os.environ.get("JSR_CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium, on PATH or in JSR_CHROMIUM")
    expect.set_options(timeout=PATIENCE * 1000)
    offline = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=offline)


@pytest.fixture
def page(browser, server):
    """A test fails if the page throws, or asks anyone else for anything."""
    faults = []
    with browser.new_context(viewport={"width": 1366, "height": 768}, reduced_motion="reduce") as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE * 1000)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("request", lambda request: request.url.startswith(server.address) or faults.append(request.url))
        page.goto(server.address)
        expect(page.get_by_text("Drop thermal images here")).to_be_visible()
        yield page
    assert faults == []
