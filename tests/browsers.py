"""The browsers that the page is tested in, behind one interface. Neither reaches the network."""
import contextlib
import itertools
import json
import os
import shutil
import tempfile

import browser
import pytest
import websocket
from harness import CACHE
from selenium import webdriver
from selenium.webdriver.firefox.service import Service

GECKODRIVER = CACHE / "geckodriver/bin/geckodriver"

# Beside those that geckodriver sets, which turn off updates, telemetry and the like.
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    # Otherwise each load starts a process.
    "fission.autostart": False,
    "dom.ipc.keepProcessesAlive.file": 1,
    "dom.ipc.keepProcessesAlive.web": 1,
    # A headless Firefox has no pointing device, and would say so to media queries.
    "ui.primaryPointerCapabilities": 6,
    "ui.allPointerCapabilities": 6,
}


class Chromium:
    def __init__(self, driver):
        self.driver = driver

    def resize(self, width, height):
        browser.resize(self.driver, width, height)

    def prefer(self, scheme):
        """Sets the system's colour scheme, "light" or "dark"."""
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})

    def complaints(self):
        """What was written to the console, and what was requested, since the last call."""
        events = [json.loads(entry["message"])["message"]
                  for entry in self.driver.get_log("performance")]
        requests = [event["params"] for event in events
                    if event["method"] == "Network.requestWillBeSent"]
        # That warning is about the tests' own reading of a canvas.
        return ([entry["message"] for entry in self.driver.get_log("browser")
                 if "willReadFrequently" not in entry["message"]]
                + [request["request"]["url"] for request in requests
                   if request["documentURL"].startswith("file:") and request["type"] != "Document"
                   and not request["request"]["url"].startswith("data:")])


class Firefox:
    """What classic WebDriver lacks goes through WebDriver BiDi, on `connection`."""

    def __init__(self, driver, connection):
        self.driver = driver
        self.connection = connection
        self.ids = itertools.count()
        self.events = []
        self.command("session.subscribe", events=["log.entryAdded", "network.beforeRequestSent"])
        # Firefox does not send these as log entries.
        self.command("script.addPreloadScript", functionDeclaration="""() => addEventListener(
            "securitypolicyviolation", (event) => console.error(event.violatedDirective))""")

    def command(self, method, **parameters):
        self.connection.send(
            json.dumps({"id": next(self.ids), "method": method, "params": parameters}))
        while (message := json.loads(self.connection.recv()))["type"] == "event":
            self.events.append(message["params"])
        assert message["type"] == "success", message

    def resize(self, width, height):
        self.command("browsingContext.setViewport", context=self.driver.current_window_handle,
                     viewport={"width": width, "height": height})

    def prefer(self, scheme):
        with self.driver.context("chrome"):
            self.driver.execute_script("Services.prefs.setIntPref(...arguments)",
                                       "layout.css.prefers-color-scheme.content-override",
                                       ["dark", "light"].index(scheme))

    def complaints(self):
        # The page's earlier events arrive before its answer.
        self.command("script.evaluate", expression="0", awaitPromise=False,
                     target={"context": self.driver.current_window_handle})
        events, self.events = self.events, []
        return ([event["text"] for event in events if "text" in event]
                + [event["request"]["url"] for event in events
                   if "request" in event and not event["navigation"]
                   and not event["request"]["url"].startswith("data:")])


@contextlib.contextmanager
def chromium():
    with browser.chromium() as driver:
        yield Chromium(driver)


@contextlib.contextmanager
def firefox():
    if not GECKODRIVER.exists():
        pytest.skip(f"{GECKODRIVER} is missing: run tools/install-environments browser")
    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr") or shutil.which("firefox")
    options.add_argument("-headless")
    options.set_capability("webSocketUrl", True)
    # Debian's Selenium asks for the DevTools protocol, which Firefox no longer has.
    options.capabilities.pop("moz:debuggerAddress", None)
    for name, value in FIREFOX_PREFERENCES.items():
        options.set_preference(name, value)
    # Firefox refuses to run as root in another user's home, and would leave files there.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        service = Service(
            str(GECKODRIVER), service_args=["--allow-system-access"], log_path=os.devnull,
            env={"PATH": os.environ["PATH"], "HOME": home, "TMPDIR": home, "LANG": "C.UTF-8",
                 "MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1"})
        with webdriver.Firefox(service=service, options=options) as driver, \
                contextlib.closing(websocket.create_connection(
                    driver.capabilities["webSocketUrl"], suppress_origin=True,
                    http_no_proxy=["127.0.0.1"])) as connection:
            yield Firefox(driver, connection)


BROWSERS = {"chromium": chromium, "firefox": firefox}
