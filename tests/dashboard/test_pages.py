"""The dashboard and the report, in a real browser."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import dialin
from tests.support.processes import TOKEN, refused, wait_until

HOSTILE = "<img src=x onerror=\"document.title='pwned'\"></script><a href='x'>$x$"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser(needs):
    program = needs(shutil.which("chromium") or shutil.which("google-chrome"), "Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-background-networking"])


@pytest.fixture
def page(browser):
    """A page on which any script error, or any request to another host, fails the test."""
    opened, problems = browser.new_page(viewport={"width": 1200, "height": 4000}), []
    opened.on("pageerror", problems.append)
    opened.on(
        "console", lambda message: "Content Security Policy" in message.text and problems.append(message.text)
    )
    opened.on(
        "request",
        lambda r: re.match(r"http://127\.0\.0\.1:|file:|blob:|data:", r.url) or problems.append(r.url),
    )
    yield opened
    opened.close()
    assert not problems


def test_from_an_upload_to_predictions(page, start_server, houses):
    server = start_server(arguments=["--workers", "1"])
    link = wait_until(lambda: re.search(r"http\S+/login\S+", server.log.read_text()))[0]
    assert TOKEN not in link
    page.goto(link)
    page.get_by_role("link", name="Drop in a file").click()
    page.set_input_files("#file", {"name": "empty.csv", "mimeType": "text/csv", "buffer": b""})
    expect(page.get_by_role("alert")).to_contain_text("empty")
    page.set_input_files("#file", houses)
    expect(page.locator("#columns tr", has_text="district")).to_contain_text("category")
    page.select_option("[name=target]", "price")
    page.get_by_label("Use dear").uncheck()
    page.fill("[name=trials]", "3")
    page.get_by_role("button", name="Start").click()

    expect(page.locator("#answer")).to_contain_text("95% interval")
    expect(page.locator(".residuals .main-svg").first).to_be_visible()
    with page.expect_download() as model:
        page.get_by_role("link", name="Download the model").click()
    assert model.value.path().stat().st_size > 100
    page.set_input_files("#predict", houses)
    with page.expect_download() as predictions:
        page.get_by_role("link", name="Download all").click()
    assert len(predictions.value.path().read_text().splitlines()) == 301


def test_a_live_study_updates_and_is_steered_by_keyboard(page, client, name):
    study = client.create_study(name, {"x": dialin.Float(0, 1)}, max_trials=3)
    page.goto(client.sign_in_link(name))
    expect(page.locator("#answer")).to_contain_text("No trial is complete")
    study.ask().tell(0.123456789)
    held = study.ask()
    assert f"trial 1 of {name}" in page.request.get(f"{client.url}/workers").text()
    held.tell(7)
    expect(page.locator("#answer .figure")).to_have_text("0.1235")
    for label, state in (
        ("Pause", "paused"),
        ("Resume", "running"),
        ("Stop", "stopped"),
        ("Add trials", "running"),
    ):
        page.get_by_role("button", name=label).press("Enter")
        expect(page.locator("h1 .badge")).to_have_text(state)
    assert study.info.max_trials == 53
    page.get_by_role("link", name="Value").click()
    page.get_by_role("link", name="Value").click()
    expect(page.locator("#table tbody tr").first).to_contain_text("7")
    page.select_option("[name=state]", "failed")
    page.get_by_role("button", name="Filter").click()
    expect(page.locator("#table")).to_contain_text("No trial matches")


def test_users_text_stays_text_on_every_page_and_in_the_offline_report(page, client, cli, name, tmp_path):
    def objective(trial):
        trial.report(step=1, value=1, metrics={HOSTILE: 2})
        if trial.number == 3:
            raise ValueError(HOSTILE)
        return trial.params["x"] + trial.params["y"] ** 2 + (trial.params[HOSTILE] == "b")

    space = {
        HOSTILE: dialin.Choice([HOSTILE, "b"]),
        "x": dialin.Float(0, 1),
        "y": dialin.Float(1e-3, 1, log=True),
    }
    study = client.create_study(name, space, strategy="random", pruner="none", max_trials=40, seed=0)
    study.optimize(objective)
    assert "<img" not in study._repr_html_()
    cli("report", name, "--out", "report.html")
    page.goto(client.sign_in_link())
    addresses = {f"{client.url}/studies/{name}": 7, f"{client.url}/studies/{name}/trials/3": 1}
    addresses |= {f"{client.url}/compare?study={name}": 1, (tmp_path / "report.html").as_uri(): 7}
    for address, figures in addresses.items():
        page.goto(address)
        expect(page.locator(".js-plotly-plot")).to_have_count(figures)
        assert page.title() != "pwned"
        assert page.locator("main img, main svg a").count() == 0
    expect(page.locator(".importance .ytick", has_text="<img src=x")).to_have_count(1)

    page.set_viewport_size({"width": 360, "height": 700})
    for path in ("/", "/new", "/workers", f"/studies/{name}", f"/studies/{name}/trials/3"):
        page.goto(client.url + path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path


def test_a_reader_signs_in_with_a_token_and_gets_no_buttons(page, client, name):
    client.create_study(name, {"x": dialin.Float(0, 1)})
    page.goto(f"{client.url}/studies/{name}")
    page.get_by_label("Token").fill(client.create_token(name, "read"))
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_contain_text(name)
    expect(page.get_by_role("button", name="Pause")).to_have_count(0)
    client.revoke_token(name)
    page.reload()
    expect(page.locator("h1")).to_have_text("Sign in")


def test_the_api_page_works_without_a_token_or_another_host(page, client):
    page.goto(f"{client.url}/docs")
    expect(page.get_by_text("/v1/studies/{name}/ask")).to_be_visible()
    expect(page.get_by_role("button", name="Authorize", exact=True)).to_be_visible()


def test_a_link_works_once_and_its_cookie_cannot_be_used_from_another_site(sqlite_server, client, name):
    client.create_study(name, {"x": dialin.Float(0, 1)})
    link, path = client.sign_in_link(), f"/v1/studies/{name}"
    with sqlite_server.http(token=None) as http:
        assert re.search("HttpOnly.*SameSite", http.get(link).headers["set-cookie"])
        assert "has been used" in refused(http.get(link), 401)
        assert "own pages" in refused(http.patch(path, json={"state": "stopped"}), 403)
        assert (
            "access-control-allow-origin"
            not in http.options(path, headers={"Origin": "http://other.example"}).headers
        )
        assert http.patch(path, json={"state": "stopped"}, headers={"Dialin-Page": "1"}).is_success
        cookies = dict(http.cookies)
        http.post("/v1/sign-out", headers={"Dialin-Page": "1"})
        http.cookies = cookies
        refused(http.get(path), 401)
