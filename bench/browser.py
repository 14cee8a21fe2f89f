"""Headless Chromium that keeps to itself. The tests use it too."""
import contextlib
import os
import shutil
from typing import Any, Iterator

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost"]


@contextlib.contextmanager
def chromium() -> Iterator[Any]:
    """Its logs "browser" and "performance" hold the console's messages and the requests."""
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or "chromium"
    # It does not start as root otherwise.
    for flag in FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(service=Service(shutil.which("chromedriver") or "chromedriver"),
                          options=options) as driver:
        yield driver


def resize(driver: Any, width: int, height: int) -> None:
    driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
        "width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})


def load(driver: Any, address: str) -> float:
    """Opens a report. Returns the seconds until it had been drawn and was taking input."""
    driver.get("about:blank")
    driver.get(address)
    return float(driver.execute_async_script("""
        new PerformanceObserver((marks) => arguments[0](marks.getEntries()[0].startTime))
            .observe({type: "mark", buffered: true})""")) / 1000
