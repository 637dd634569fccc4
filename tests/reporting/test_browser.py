"""The page in headless Chromium."""

import os
import shutil

import numpy as np
import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

import phsic_fast as pf

NAMES = ["</script><b>", "<img src=x onerror=alert(1)>", "\"'&amp;{{ 7*7 }}", "$^$ 日本\x00"]
FLAGS = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync"]
FLAGS += ["disable-background-networking", "disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("chromium and chromedriver are not on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in FLAGS + ["no-sandbox"] * is_root:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    table = pf.datasets.demo(120).iloc[:, :6].set_axis([*NAMES, "e" * 150, "f"], axis=1)
    table["kind"] = np.where(table.iloc[:, 0] > 0, NAMES[0], NAMES[1])
    table["third"], table[NAMES[0] * 2] = np.tile(["<b>", "b", "c"], 40), 1
    path = tmp_path_factory.mktemp("page") / "report.html"
    with pytest.warns(UserWarning, match="Left out"):
        return path, pf.report(table, path, groups=np.tile(NAMES[:2], 60))


@pytest.fixture
def page(browser, report):
    browser.get(report[0].as_uri())
    yield browser
    assert browser.get_log("browser") == []


def column(page, at):
    script = (
        "return [...document.querySelectorAll('#pairs tbody tr')].filter(row => row.offsetHeight)"
    )
    return page.execute_script(f"{script}.map(row => row.cells[{at}].textContent)")


def test_it_loads_whole_and_alone(page):
    sizes = page.execute_script("return [...document.images].map(image => image.naturalWidth)")
    assert len(sizes) > 4
    assert min(sizes) > 100
    assert page.execute_script("return performance.getEntriesByType('resource').length") == 0
    assert page.execute_script("return document.compatMode") == "CSS1Compat"


def test_names_are_text(page):
    assert not page.find_elements(By.CSS_SELECTOR, "b, [onerror]")
    assert len(page.find_elements(By.TAG_NAME, "script")) == 1
    assert set(column(page, 0)) >= {*NAMES[:3], "$^$ 日本\\x00"}
    for section in ("account", "leading", "network"):
        assert NAMES[0] in page.find_element(By.ID, section).text


def test_it_sorts(page, report):
    def click(name):
        page.find_element(By.XPATH, f"//*[@id='pairs']//button[.='{name}']").click()

    before, pairs = column(page, 1), report[1]
    click("Association")
    assert column(page, 2) == [f"{value:.2f}" for value in sorted(pairs.association, reverse=True)]
    for sign in (-1, 1):
        click("Spearman")
        shown = np.array([float(cell or "nan") for cell in column(page, 3)])
        np.testing.assert_allclose(shown, sign * np.sort(sign * pairs.spearman), atol=0.0051)
    click("y")
    assert column(page, 1)[-1] == "third"
    click("p")
    assert column(page, 1) == before


@pytest.mark.parametrize("width", [1200, 360])
def test_it_searches_and_fits_the_window(page, width):
    metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    page.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    assert page.execute_script("return document.documentElement.scrollWidth") <= width
    search = page.find_element(By.TAG_NAME, "input")
    search.send_keys("</SCRIPT>")
    assert column(page, 0) == NAMES[:1] * 7
    search.send_keys(" kind")
    assert (column(page, 1), page.find_element(By.TAG_NAME, "output").text) == (
        ["kind"],
        "1 of 28 pairs",
    )
