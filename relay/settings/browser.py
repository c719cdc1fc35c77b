"""Finds the Chromium that FETCH_BROWSER means."""

import os
import shutil
import sys

from relay.settings import parse

PROGRAMS = (
    "chromium-headless-shell",
    "chrome-headless-shell",
    "chromium",
    "google-chrome",
    "chromium-browser",
)
"""In order of preference. A whole browser costs three times the processor time of the headless shell."""


def parse_browser(text: str) -> str:
    if text.lower() in ("auto", "off"):
        return text.lower()
    if not (found := shutil.which(parse.path(text) if os.sep in text else text)):
        raise ValueError("expected auto, off, or the path of a Chromium")
    return os.path.abspath(found)  # noqa: PTH100


def find_browser(setting: str) -> str:
    """Empty if there is none. Only Linux can take its network away."""
    if setting == "off" or sys.platform != "linux":
        return ""
    return next(filter(None, map(shutil.which, PROGRAMS)), "") if setting == "auto" else setting
