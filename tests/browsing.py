"""The dashboard in a real Chromium."""

import socket
from contextlib import contextmanager

import services
from helpers import free_port, start, wait_until
from playwright.sync_api import expect, sync_playwright

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
# Chromium resolves no name at all, so neither it nor a page can reach another host.
_NO_NAMES = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
expect.set_options(timeout=60_000)


def _is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        options = [*_QUIET, _NO_NAMES, "--enable-unsafe-swiftshader"]
        browser = playwright.chromium.launch(executable_path=services.need("chromium"), args=options)
        yield browser
        browser.close()


@contextmanager
def dashboard(folder, scheme="light", **how):
    """Yields a page on the dashboard, and the server's process. Fails if the page asked for anything from elsewhere."""
    port, requested = free_port(), []
    server = start(["dashboard", "--port", port], folder, **how)
    try:
        wait_until(lambda: _is_listening(port), 60)
        with chromium() as browser:
            page = browser.new_page(viewport={"width": 1400, "height": 900}, color_scheme=scheme)
            page.on("request", lambda request: requested.append(request.url))
            page.goto(f"http://127.0.0.1:{port}")
            yield page, server
    finally:
        server.terminate()
        errors = server.communicate(timeout=30)[1]
    assert "Traceback" not in errors, errors
    assert not [url for url in requested if url.startswith("http") and not url.startswith(f"http://127.0.0.1:{port}")]


def click_point(page, candidate):
    """Moves the mouse to where the candidate is drawn, and clicks."""
    position = """([plot, number]) => {
        for (const trace of plot._fullData) {
            const i = Array.from(trace.customdata || []).indexOf(number), box = plot.getBoundingClientRect();
            if (i < 0) continue;
            const x = plot._fullLayout.xaxis, y = plot._fullLayout[trace.yaxis === "y2" ? "yaxis2" : "yaxis"];
            return [box.x + x._offset + x.d2p(trace.x[i]), box.y + y._offset + y.d2p(trace.y[i])];
        }
    }"""
    plot = page.locator(".st-key-front .js-plotly-plot")
    expect(plot.locator(".legend")).to_be_visible()
    x, y = wait_until(lambda: page.evaluate(position, [plot.element_handle(), candidate.number]), 30)
    page.mouse.move(x, y, steps=2)
    expect(plot.locator(".hovertext")).to_be_visible()
    page.mouse.click(x, y)


def details_of(page, candidate):
    return page.get_by_role("heading", name=candidate.id, exact=True)


def open_page(page, title):
    page.get_by_role("link", name=title).click()
    expect(page.get_by_role("heading", name=title, exact=True)).to_be_visible()
