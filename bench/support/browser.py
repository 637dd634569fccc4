"""Headless Chromium, for the report's tests and benchmarks."""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

_FLAGS = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync"]
_FLAGS += ["disable-background-networking", "disable-component-update"]
_IS_SETTLED = """const done = arguments[0];
    requestAnimationFrame(() => setTimeout(() => done(Boolean(document.querySelector(".phsic"))
        && !document.querySelector(".phsic:not([data-state=ready]), [aria-busy]"))))"""


def chromium() -> webdriver.Chrome:
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        pytest.skip("chromium and chromedriver are not on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in _FLAGS + ["no-sandbox"] * is_root:
        options.add_argument(f"--{flag}")
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


def settle(browser: webdriver.Chrome) -> None:
    """Wait until every report has shown its view, and drawn its charts."""
    WebDriverWait(browser, 60, 0.02).until(lambda _: browser.execute_async_script(_IS_SETTLED))
