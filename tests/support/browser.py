"""Real Chromium, and a page that notes whatever goes wrong in it."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

# The limit is there to end a hang, and says nothing about speed.
PATIENCE_MS = 60_000
_OFF_THE_NETWORK = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def _on_path():
    return shutil.which("chromium") or shutil.which("chromium-browser")


def _find_or_install(playwright):
    if found := _on_path():
        return found
    own = playwright.chromium.executable_path
    if Path(own).exists():
        return own
    release = Path("/etc/os-release")
    # Not on Ubuntu, whose package of that name is only a pointer to a snap.
    if release.exists() and "ID=debian" in release.read_text().splitlines() and os.geteuid() == 0:
        quietly = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        subprocess.run(["apt-get", "update"], check=True, env=quietly)
        subprocess.run(
            ["apt-get", "install", "-y", "--no-install-recommends", "chromium"], check=True, env=quietly
        )
        return _on_path()
    subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=True)
    return own


@contextmanager
def chromium():
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=_find_or_install(playwright), args=_OFF_THE_NETWORK
        )
        yield browser
        browser.close()


@contextmanager
def watched_page(browser, url, **options):
    """Fails if a script throws, the page breaks its policy or opens an alert, or a request leaves `url`."""
    origin, faults = str(url).rstrip("/"), []
    context = browser.new_context(base_url=origin, **{"viewport": {"width": 1280, "height": 800}, **options})
    context.set_default_timeout(PATIENCE_MS)
    page = context.new_page()

    def on_request(request):
        if not request.url.removeprefix("blob:").startswith(f"{origin}/"):
            faults.append(f"a request left the server: {request.url}")

    def on_console(message):
        # Chromium logs every 4xx answer as an error, and some tests ask for one.
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    def on_alert(alert):
        faults.append(f"an alert opened: {alert.message}")
        alert.dismiss()

    context.on("request", on_request)
    page.on("console", on_console)
    page.on("dialog", on_alert)
    page.on("pageerror", lambda error: faults.append(error.stack or error.message))
    try:
        yield page
    finally:
        context.close()
    assert not faults
