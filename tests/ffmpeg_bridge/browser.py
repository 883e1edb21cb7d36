"""Real Chromium, for the tests of the review page and of the editor."""

import shutil
from contextlib import contextmanager

import pytest


@contextmanager
def launch_chromium():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("needs Chromium on the PATH")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"]) as browser,
    ):
        yield browser
