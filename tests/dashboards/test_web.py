import http.client
import json
import shutil
from urllib.parse import urlsplit

import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.dummies import Dummy

BROWSER = shutil.which("chromium") or shutil.which("google-chrome")
MARKUP = "<img src=x onerror=\"document.title='owned'\">"


@pytest.fixture
def served(box):
    server = box.spawn("fleet", "web", "--json")
    return server, json.loads(server.stdout.readline())["url"]


def test_it_needs_its_token_and_a_local_host_and_is_written_to_nowhere_else(box, served):
    server, url = served[0], urlsplit(served[1])
    assert [each.laddr.ip for each in psutil.Process(server.pid).net_connections()] == ["127.0.0.1"]

    def status(path, method="GET", **headers):
        connection = http.client.HTTPConnection(url.netloc, timeout=30)
        connection.request(method, path, headers=headers)
        return connection.getresponse().status

    for path in ("/", "/view"):
        assert status(f"{path}?{url.query}") == 200
        assert status(path) == status(f"{path}?token=%C3%A9") == 403
        assert status(f"{path}?{url.query}", Host=f"example.test:{url.port}") == 403
        assert status(f"{path}?{url.query}", "POST") == 405
    assert "cannot listen" in box.fails(1, "fleet", "web", "--port", url.port)


@pytest.mark.skipif(not BROWSER, reason="no Chromium or Chrome is installed")
def test_in_a_browser_on_a_phone_it_is_live_dark_and_shows_text_as_text(box, served):
    server, url = served
    account = box.subscription("work", five_hour=0.42)
    box.ok("ccswitch", "mint", "work", "--stdin", stdin=account.token)
    for line in ("ccswitch preflight work", "ccswitch snapshot", "host-headroom"):
        box.ok(*line.split())
    session, asked, errors = Dummy(box, name=MARKUP), [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER)
        page = browser.new_page(viewport={"width": 375, "height": 740}, color_scheme="dark")
        page.on("request", lambda request: asked.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.goto(url)
        expect.set_options(timeout=40_000)
        expect(page.locator("#sessions")).to_contain_text(MARKUP)
        expect(page.locator("#accounts")).to_contain_text("42%")
        assert all(page.locator(f"#{part} polyline").count() for part in ("memory", "accounts"))
        session.update(status="waiting", waitingFor="input needed")
        expect(page.locator("#needs")).to_contain_text("input needed")
        assert (page.title(), page.locator("img").count(), errors) == ("(1) fleet", 0, [])
        assert page.locator("html").evaluate("html => html.scrollWidth") <= 375
        expect(page.locator("body")).to_have_css("background-color", "rgb(15, 18, 24)")
        server.kill()
        expect(page.locator("#live")).to_contain_text("not connected")
    assert {urlsplit(each).netloc for each in asked} == {urlsplit(url).netloc}
    assert account.model_calls == 1
