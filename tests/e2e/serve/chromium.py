"""Runs scenarios in headless Chromium."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, BrowserContext, Page, expect, sync_playwright

# Without these, Chromium makes background network requests at startup.
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def launch_browser() -> Iterator[Browser]:
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium") or sys.exit("chromium is not on PATH")
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)


@contextmanager
def open_profile(browser: Browser, url: str) -> Iterator[BrowserContext]:
    """Opens a profile with no cookies. Fails if a page logs an error, other than a failed request."""
    with browser.new_context(base_url=url) as context:
        # Content-Security-Policy violations are reported as console errors.
        errors: list[str] = []
        context.on("console", lambda log: errors.append(log.text) if log.type == "error" else None)
        context.on("weberror", lambda error: errors.append(error.error.message))
        yield context
        errors = [error for error in errors if not error.startswith("Failed to load resource")]
        assert not errors, errors


def press_and_navigate(page: Page, key: str) -> None:
    """Presses `key` and waits for the next page. A search that only changes the URL is not one."""
    with page.expect_event("load"):
        page.keyboard.press(key)
