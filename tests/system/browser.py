"""Drives a report in Chromium, as its reader would."""

import contextlib
import shutil

from playwright.sync_api import sync_playwright


@contextlib.contextmanager
def chromium():
    # With no Chromium on the PATH, Playwright uses the one that scripts/setup had it fetch.
    program = shutil.which("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser
        browser.close()


class ReportPage:
    """Any error in the page, and any request but that for the file, goes into `complaints`."""

    def __init__(self, browser, path, **options):
        options.setdefault("viewport", {"width": 1400, "height": 1200})
        self.page = browser.new_page(**options)
        self.complaints = []
        address = path.resolve().as_uri()
        self.page.on("pageerror", lambda error: self.complaints.append(error.stack))
        self.page.on("console", lambda message: self.complaints.append(message.text))
        self.page.on("request", lambda one: one.url == address or self.complaints.append(one.url))
        self.page.goto(address)
        self.settle()

    def settle(self):
        """The page redraws in the frame after a change."""
        self.page.evaluate(
            "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
        )

    def text(self, selector):
        self.settle()
        return self.page.locator(selector).first.inner_text()

    def texts(self, selector):
        self.settle()
        return self.page.locator(selector).all_inner_texts()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        self.settle()

    def track(self, title):
        heading = self.page.get_by_role("heading", name=title, exact=True)
        return self.page.locator(".track", has=heading).first

    def point_at(self, title, share):
        """Moves the mouse to a share of the way along a track, and returns its legend."""
        self.track(title).scroll_into_view_if_needed()
        across = self.page.locator("#axis").bounding_box()
        down = self.track(title).bounding_box()
        self.page.mouse.move(across["x"] + share * across["width"], down["y"] + down["height"] - 12)
        self.settle()
        return self.legend(title)

    def legend(self, title):
        """Such as {"busy": "90%", "peak": "95%"}."""
        pairs = "(all) => all.map((b) => [b.previousSibling.data.trim(), b.innerText])"
        return dict(self.track(title).locator(".legend b").evaluate_all(pairs))

    def drag(self, title, start, end):
        self.point_at(title, start)
        self.page.mouse.down()
        self.point_at(title, end)
        self.page.mouse.up()
        self.settle()

    def heights(self, title):
        """How high the first line's colour reaches in each column of a chart's pixels, from 0 to 1.

        It is None where nothing is drawn.
        """
        return (
            self.track(title)
            .locator("canvas")
            .first.evaluate(
                """(canvas) => {
                  const { width, height } = canvas;
                  const copy = new OffscreenCanvas(width, height).getContext("2d");
                  copy.drawImage(canvas, 0, 0);
                  const { data } = copy.getImageData(0, 0, width, height);
                  const isBlue = (at) => data[at + 3] > 40 && data[at + 2] > data[at] + 40;
                  return Array.from({ length: width - GUTTER - EDGE }, (_, x) => {
                    for (let y = 0; y < height; ++y) {
                      if (isBlue(4 * (y * width + x + GUTTER))) return 1 - y / height;
                    }
                    return null;
                  });
                }"""
            )
        )

    def hottest(self):
        """The first hot function's share, name and place."""
        share, name, place = self.text("#hot .row").split("\n")
        return float(share.rstrip("%")) / 100, name, place

    def table(self, title):
        names = self.texts(f"table[aria-label={title}] th")
        rows = self.texts(f"table[aria-label={title}] tbody tr")
        return [dict(zip(names, row.split("\t"))) for row in rows]
