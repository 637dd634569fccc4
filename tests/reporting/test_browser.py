"""The page in headless Chromium."""

import base64

import numpy as np
import pandas as pd
import pytest
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait

import phsic_fast as pf
from bench.support.browser import chromium, settle
from phsic_fast.reporting import contents

NAMES = ["</script><b>", "<img src=x onerror=alert(1)>", "\"'&amp;{{ 7*7 }} {x}", "=$$^$$ 日本\x00"]
SHOWN = [*NAMES[:3], "=$$^$$ 日本\\x00"]


@pytest.fixture(scope="module")
def opened():
    with chromium() as driver:
        yield driver


@pytest.fixture
def browser(opened):
    resize(opened, 1200)
    yield opened
    assert opened.get_log("browser") == []


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    table = pf.datasets.demo(120).iloc[:, :4].set_axis(NAMES, axis=1)
    table["kind"] = np.where(table.iloc[:, 0] > 0, NAMES[0], "$$x^2$$")
    table["sort"] = np.where(table.iloc[:, 0] > 0.3, NAMES[1], "e" * 150)
    table["Année " + "e" * 150], table["flat"] = table.iloc[:, 2].where(table.index >= 12), 1
    path = tmp_path_factory.mktemp("page") / "report.html"
    with pytest.warns(UserWarning, match="Left out"):
        pf.report(table, path, top=2)
    return path, pf.screen(table.drop(columns="flat"), fdr=0.05)


def resize(browser, width):
    metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)


def visit(browser, path, route):
    browser.get("about:blank")
    browser.get(f"{path.as_uri()}#{route}")
    settle(browser)


def texts(browser, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map(node => node.textContent)"
    return browser.execute_script(script, selector)


def find(browser, selector):
    return browser.find_element(By.CSS_SELECTOR, selector)


def press(browser, *keys):
    browser.switch_to.active_element.send_keys(*keys)
    settle(browser)


def open_all(browser):
    for _ in range(2):  # a fold may hold others
        browser.execute_script(
            "for (const d of document.querySelectorAll('details')) d.open = true"
        )
        settle(browser)


def blue_pixels(browser, selector):
    """Return for each chart the places of its blue pixels, from 0 to 1 rightwards and upwards."""
    script = """return [...document.querySelectorAll(arguments[0])].map(canvas => {
        const { width, height } = canvas, places = [];
        const { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
        for (let at = 0; at < width * height; at += 7)
            if (data[4 * at + 2] > data[4 * at] + 30)
                places.push([at % width / width, 1 - at / width / height]);
        return places;
    })"""
    return list(map(np.array, browser.execute_script(script, selector)))


def test_it_loads_alone_and_names_are_text(browser, report):
    visit(browser, report[0], "")
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
    assert f"{SHOWN[3]} is U-shaped: it falls, then rises, as {SHOWN[2]} rises" in texts(
        browser, "h3"
    )
    assert min(map(len, blue_pixels(browser, ".card canvas"))) > 50
    assert NAMES[1] in texts(browser, ".counts th")
    assert not browser.find_elements(By.CSS_SELECTOR, "b, img, [onerror]")


def test_a_column_is_found_and_pictured_by_keyboard(browser, report):
    visit(browser, report[0], "columns")
    find(browser, ".find").send_keys("FLAT", Keys.ENTER)
    assert texts(browser, ".view .warning") == ["This column was not screened: constant."]
    find(browser, ".find").send_keys("annee", Keys.ENTER)
    assert "108 values, and 12 missing (10%)." in find(browser, ".view").text
    find(browser, ".find").send_keys("b> </SCR", Keys.ENTER)
    true = report[1][report[1].x == NAMES[0]].sort_values("association", ascending=False)
    assert (texts(browser, ".view h2"), texts(browser, ".view .names")) == (NAMES[:1], [*true.y])
    press(browser, Keys.TAB * (2 + len(true)), Keys.ENTER)  # past its module and the button
    assert texts(browser, ".view .inside h3") == [f"{NAMES[1]} rises as {NAMES[0]} rises"]
    assert np.corrcoef(blue_pixels(browser, ".inside canvas")[0].T)[0, 1] > 0.7
    browser.back()
    assert texts(browser, ".view h2") == ["8 columns"]


def test_the_list_is_saved_with_names_as_text(browser, report, tmp_path):
    visit(browser, report[0], "pairs")
    saving = {"behavior": "allow", "downloadPath": str(tmp_path)}
    browser.execute_cdp_cmd("Browser.setDownloadBehavior", saving)
    find(browser, ".view button").click()
    WebDriverWait(browser, 20, 0.02).until(lambda _: (tmp_path / "pairs.csv").exists())
    saved, true = pd.read_csv(tmp_path / "pairs.csv"), report[1]
    assert {*saved.x, *saved.y} >= {*SHOWN[:3], f"'{SHOWN[3]}"}
    assert saved.association.is_monotonic_decreasing
    for name in ("association", "spearman", "pvalue", "qvalue", "n"):
        near = {"atol": 1e-3} if name in ("association", "spearman") else {"rtol": 0.01}
        np.testing.assert_allclose(np.sort(saved[name]), np.sort(true[name]), **near)


@pytest.mark.slow
@pytest.mark.parametrize("route", ["findings", "columns", "column-0", "pairs", "modules"])
def test_every_view_fits_a_phone_and_paper(browser, report, route):
    widest = """return Math.max(...[...document.querySelectorAll('main *')]
        .filter(node => node.checkVisibility()).map(node => node.getBoundingClientRect().right))"""
    for media, start, width in (("screen", 360, 360), ("print", 1200, 700)):
        resize(browser, start)
        visit(browser, report[0], route)
        open_all(browser)
        resize(browser, width)
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": media})
        assert 0.8 * width < browser.execute_script(widest) <= width
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": ""})
    assert (b"/Subtype /Image" in base64.b64decode(browser.print_page())) == (
        not route.endswith(("ns", "es"))
    )


@pytest.mark.slow
def test_modules_open_and_pairs_are_filtered(browser, report):
    visit(browser, report[0], "modules")
    open_all(browser)
    graph = pf.network(report[1])
    members = [name for name, module in graph.nodes("module") if module == 0]
    members.sort(key=lambda name: -graph.nodes[name]["connectivity"])
    expected = [f"{members[0]} (hub)", *members[1:]]
    assert texts(browser, ".modules > :first-child .members li") == expected
    browser.find_element(By.LINK_TEXT, "Pairs").click()
    find(browser, ".view input").send_keys("kind img")
    assert texts(browser, ".view .names") == [f"{NAMES[1]} against kind"]
    find(browser, ".view input").send_keys(Keys.BACKSPACE * 8, Keys.TAB, Keys.END)
    assert len(texts(browser, ".view .names")) == 2
    assert "may still be significant" in find(browser, ".view .warning").text


@pytest.mark.slow
def test_a_cut_list_says_so(browser, rng, path, monkeypatch):
    monkeypatch.setattr(contents, "_MOST_PAIRS", 30)
    pf.report(rng.normal(size=(80, 1)) + 0.5 * rng.normal(size=(80, 20)), path, top=1)
    visit(browser, path, "column-3")
    assert texts(browser, ".partners") == ["19 partners, strongest first"]
    assert "of them fit in this page" in find(browser, ".view .warning").text


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["lag", "map", "dates", "coarse"])
def test_other_kinds_of_picture(browser, rng, path, monkeypatch, kind):
    x, v, noise = rng.normal(size=(3, 4000))
    table = pd.DataFrame({"x": x, "y": 0.3 * noise - np.roll(x, 2 * (kind == "lag"))})
    options = {"lag": {"time": True, "lags": 3}, "map": {"target": ["x", "v"]}}.get(kind, {})
    if kind == "coarse":
        monkeypatch.setattr("phsic_fast.reporting.page._PAGE_BYTES", 0)
    if kind == "dates":
        table.index = pd.date_range("2020", periods=4000, freq="h", name="hour")
    pf.report(table.assign(v=v), path, **options)
    visit(browser, path, "pairs")
    open_all(browser)
    first, *series = blue_pixels(browser, ".pairs > :first-child canvas")
    assert len(series) == (2 if kind in ("lag", "dates") else 0)
    assert min(map(len, [first, *series])) > 50
    assert kind == "map" or np.corrcoef(first.T)[0, 1] < -0.8
    assert " of 4,000 rows" in find(browser, ".inside").text.replace("3,998", "4,000")


@pytest.mark.slow
def test_it_works_in_a_notebook_cell(browser, report, tmp_path):
    """A notebook shows a page in a frame, or adds it to its own and then runs its scripts."""
    (host := tmp_path / "notebook.html").write_text("<!doctype html><h1>Notebook</h1>")
    browser.get(host.as_uri())
    style = "return getComputedStyle(document.querySelector('h1')).fontSize"
    before, source = browser.execute_script(style), report[0].read_text("utf-8")
    inline = """const cell = document.body.appendChild(document.createElement("div"));
        cell.append(document.createRange().createContextualFragment(arguments[0]))"""
    for _ in range(2):
        browser.execute_script(inline, source)
    settle(browser)
    browser.find_elements(By.LINK_TEXT, "Columns")[1].click()
    assert [bool(text) for text in texts(browser, ".view")] == [False, True]
    assert (browser.execute_script(style), browser.current_url) == (before, host.as_uri())
    assert all("Content Security" in entry["message"] for entry in browser.get_log("browser"))

    framed = """const frame = document.createElement("iframe"), [srcdoc] = arguments;
        Object.assign(frame, { srcdoc, sandbox: "allow-scripts", width: 800, height: 600 });
        return document.body.replaceChildren(frame), frame"""
    browser.switch_to.frame(browser.execute_script(framed, source))
    settle(browser)
    find(browser, ".card a").click()
    settle(browser)
    assert len(blue_pixels(browser, ".view canvas")[0]) > 50
    browser.switch_to.default_content()
