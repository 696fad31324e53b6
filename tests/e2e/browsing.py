"""What the tests of the pages share."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, Locator, Page, expect, sync_playwright

expect.set_options(timeout=30_000)


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium-headless-shell"))


def box(page: Page, name: str) -> Locator:
    return page.locator("#graph").get_by_role("button", name=re.compile(f"^{name}"))


def text_sizes(page: Page) -> dict[str, float]:
    """The smallest size at which each text is drawn. An SVG's view box scales its text."""
    return page.evaluate("""() => {
      const sizes = {};
      for (const node of document.body.querySelectorAll("*")) {
        const texts = [...node.childNodes].filter((child) => child.nodeType === Node.TEXT_NODE);
        const text = node.placeholder || texts.map((child) => child.data).join("").trim();
        if (!text || !node.checkVisibility()) continue;
        const { a, d } = node.getScreenCTM?.() ?? { a: 1, d: 1 };
        const size = parseFloat(getComputedStyle(node).fontSize) * Math.min(a, d) * visualViewport.scale;
        sizes[text] = Math.min(size, sizes[text] ?? size);
      }
      return sizes;
    }""")


def cut_off(page: Page) -> list[str]:
    """The cells, labels and controls that pass the edge of their card, or whose text passes their own."""
    return page.evaluate("""() => {
      const isCut = (node) => {
        const { left, right } = node.getBoundingClientRect();
        const frame = (node.closest(".card") ?? document.body).getBoundingClientRect();
        const spills = node.matches("th, td, output") && node.scrollWidth > node.clientWidth + 1;
        return spills || left < frame.left || right > Math.min(frame.right, innerWidth);
      };
      const nodes = document.querySelectorAll("th, td, text, select, input, output, button, h1, h3, p, li, dd");
      return [...nodes].filter((node) => node.checkVisibility() && isCut(node)).map((node) => node.outerHTML);
    }""")


def colliding_labels(page: Page) -> list[str]:
    return page.evaluate("""() => {
      const labels = [...document.querySelectorAll("svg text")].filter((node) => node.getBoundingClientRect().width);
      const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
      const collide = (a, b) => a !== b && meet(a.getBoundingClientRect(), b.getBoundingClientRect());
      return labels.filter((one) => labels.some((other) => collide(one, other))).map((node) => node.textContent);
    }""")
