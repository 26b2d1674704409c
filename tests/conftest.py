"""Fixtures that every job's tests share, and the rules that hold for all tests."""

import ipaddress
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from skysift.cli.main import main

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")

_network_attempts = []


def _is_loopback(host):
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _refuse_network(event, arguments):
    """Stop any look-up or connection beyond this machine, before it is made."""
    if event in {"socket.connect", "socket.sendto"} and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in {"socket.getaddrinfo", "socket.gethostbyname"}:
        host = arguments[0]
    else:
        return
    if host and not _is_loopback(host):
        _network_attempts.append(host)
        raise OSError(f"skysift must not use the network, but asked for {host}")


sys.addaudithook(_refuse_network)


@pytest.fixture(autouse=True)
def network_attempts():
    """Fail a test that reached for the network, even if the refusal was caught."""
    _network_attempts.clear()
    yield _network_attempts
    assert not _network_attempts


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_if_skipped_in_ci((yield))


def _fail_if_skipped_in_ci(report):
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"In CI a skip fails: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real data."""
    if not os.environ.get("SKYSIFT_DATA"):
        pytest.skip("needs real data: set SKYSIFT_DATA to its folder")
    return Path(os.environ["SKYSIFT_DATA"]).resolve()


@dataclass(frozen=True)
class Ran:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run a command in this process: `cli("stars", "estimate", path).status`, `.out`, `.err`.

    An error that skysift did not raise on purpose fails the test with its traceback.
    """
    monkeypatch.setenv("SKYSIFT_DEBUG", "1")

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return Ran(status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    found = map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])
    executable = next(filter(None, found), None)
    if executable is None:
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        offline = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]
        chromium = playwright.chromium.launch(executable_path=executable, args=offline)
        yield chromium
        chromium.close()


@pytest.fixture
def open_page(browser):
    """Open an HTML file in Chromium. A script error, or a request for anything else, fails."""
    context = browser.new_context(viewport={"width": 1280, "height": 900}, offline=True)
    problems = []

    def on_request(request):
        if not request.is_navigation_request() and not request.url.startswith(("data:", "blob:")):
            problems.append(f"requested {request.url}")

    def open_file(path):
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("console", lambda line: line.type == "error" and problems.append(line.text))
        page.on("request", on_request)
        page.goto(Path(path).resolve().as_uri())
        return page

    yield open_file
    context.close()
    assert not problems
