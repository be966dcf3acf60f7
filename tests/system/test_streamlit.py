"""The Streamlit panel, served by Streamlit and viewed in Chromium."""

import re
import socket
import sys

import pytest
from browser import chromium
from gpu_sim import GpuSim
from harness import GIB, JOBS, Workspace, wait_until
from offline import OFFLINE
from playwright.sync_api import expect

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    rv = Workspace(tmp_path_factory.mktemp("streamlit"))
    yield rv
    rv.close()


@pytest.fixture(scope="module")
def address(workspace):
    sim = GpuSim.create(workspace.folder / "sim")
    sim.add_gpu()
    sim.add_gpu(memory_unlisted=20 * GIB)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (workspace.folder / "tmp").mkdir()
    server = workspace.spawn(
        *(sys.executable, "-u", "-m", "streamlit", "run", JOBS / "streamlit_app.py"),
        *("--server.address=127.0.0.1", f"--server.port={port}", "--server.headless=true"),
        "--server.fileWatcherType=none",
        env={**OFFLINE, **sim.environment, "TMPDIR": str(workspace.folder / "tmp")},
        stderr=None,
    )
    while "URL" not in server.stdout.readline():
        assert server.poll() is None
    return f"http://127.0.0.1:{port}"


@pytest.fixture(scope="module")
def pages(address):
    with chromium() as browser:
        context = browser.new_context(viewport={"width": 1100, "height": 800})
        context.route(re.compile(f"^(?!{re.escape(address)})"), lambda route: route.abort())
        opened = {viewer: context.new_page() for viewer in ("ann", "bob")}
        for viewer, page in opened.items():
            page.goto(f"{address}/?viewer={viewer}")
        for page in opened.values():
            expect(page.get_by_text("Ended in meet")).to_be_visible()
        yield opened


def open_calls(page):
    page.bring_to_front()
    page.get_by_text("Call tree").click()
    calls = page.locator(".runvitals-calls")
    expect(calls).to_be_visible()
    return calls


def test_each_gpu_is_a_stacked_bar(pages):
    pages["ann"].bring_to_front()
    bars = pages["ann"].get_by_test_id("stSidebar").locator("[aria-roledescription=bar]")
    expect(bars).to_have_count(5)
    drawn = {}
    for bar in bars.all():
        said = dict(part.split(": ") for part in bar.get_attribute("aria-label").split("; "))
        drawn[said["GPU"], said["part"]] = (float(said["GiB"]), bar.bounding_box())
    assert {key: size for key, (size, _) in drawn.items()} == {
        ("GPU0", "overhead"): 2,
        ("GPU0", "occupied"): 10,
        ("GPU0", "free"): 20,
        ("GPU1", "occupied"): 20,
        ("GPU1", "free"): 12,
    }
    occupied, free = drawn["GPU0", "occupied"][1], drawn["GPU0", "free"][1]
    assert free["x"] == pytest.approx(occupied["x"] + occupied["width"], abs=1)
    assert free["width"] == pytest.approx(2 * occupied["width"], abs=2)
    chart = pages["ann"].get_by_test_id("stVegaLiteChart")
    for part in ("overhead", "occupied", "free"):
        expect(chart.get_by_text(part, exact=True)).to_be_in_viewport(ratio=0.9)


def test_two_viewers_at_once_each_see_their_own_calls(pages):
    trees = {viewer: open_calls(page) for viewer, page in pages.items()}
    for viewer, calls in trees.items():
        text = calls.text_content()
        assert re.findall("work_of_(ann|bob)", text) == [viewer]
        assert re.match(r"[\d.]+ s <module> 100% · streamlit_app.py", text)
        assert "_watch.py" not in text
    assert "<img src=x>.py" in trees["ann"].text_content()
    assert trees["ann"].locator("img").count() == 0

    inner = trees["bob"].get_by_text("inner_work")
    was_shown = inner.is_visible()
    trees["bob"].get_by_text("work_of_bob").click()
    expect(inner).to_be_visible(visible=not was_shown)


def test_the_session_state_is_shown_only_if_asked_for(pages):
    assert pages["bob"].get_by_text("Session state").count() == 0
    pages["ann"].bring_to_front()
    pages["ann"].get_by_text("Session state").click()
    expect(pages["ann"].get_by_test_id("stJson")).to_contain_text('"who":"ann"')


def test_errors_and_stops_pass_through_and_nothing_is_left(pages, workspace):
    page = pages["bob"]
    page.bring_to_front()
    page.get_by_text("fail", exact=True).click()
    expect(page.get_by_test_id("stException")).to_contain_text("diverged")
    expect(page.locator(".runvitals-calls")).not_to_contain_text("work_of_bob")
    expect(page.locator(".runvitals-calls")).to_contain_text("inner_work")

    for mode, text in (("stop", "Stopping"), ("off", "Ended in off")):
        page.get_by_text(mode, exact=True).click()
        expect(page.get_by_text(text)).to_be_visible()
        expect(page.get_by_test_id("stException")).to_have_count(0)
        expect(page.get_by_text("Call tree")).to_have_count(0)
    wait_until(lambda: not list(workspace.folder.glob("**/runvitals-*")))
