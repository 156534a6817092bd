"""Makes docs/console.png, the README's picture, from two minutes of real tasks.

After the console's tests have run, from tests/interop: ../../target/interop/bin/python -m console.picture
"""

import math
import random
import shutil
import tempfile
import time
from pathlib import Path

from gateway import ROOT, Gateway
from playwright.sync_api import sync_playwright

from .agents import FIXTURE
from .steps import panel, start

SECONDS = 115
WIDTH = 1240


def make_traffic(gateway):
    for second in range(SECONDS):
        began = time.monotonic()
        for _ in range(round(12 + 6 * math.sin(second / 12))):
            start(gateway, "weather-agent", "Oslo")
        for _ in range(round(6 + 3 * math.cos(second / 9))):
            start(gateway, "echo", "hello")
        for _ in range(3):
            fails = random.random() < (0.3 if 70 < second < 95 else 0.01)
            start(
                gateway, "concierge", "fail No room is free" if fails else f"sleep {random.randint(80, 220)}"
            )
        time.sleep(max(0, began + 1 - time.monotonic()))


def photograph(gateway):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        context = browser.new_context(viewport={"width": WIDTH, "height": 1000}, device_scale_factor=1.5)
        page = context.new_page()
        page.goto(gateway.url)
        panel(page, "Latest failures").get_by_role("table").wait_for()
        box = panel(page, "Activity").bounding_box()
        clip = {"x": 0, "y": 0, "width": WIDTH, "height": box["y"] + box["height"] + 15}
        page.screenshot(path=ROOT / "docs/console.png", clip=clip)


def main():
    with tempfile.TemporaryDirectory() as folder:
        files = {"agents/concierge.wasm": FIXTURE["agents/fixture.wasm"]}
        gateway = Gateway(Path(folder), agents=("echo", "weather-agent"), files=files)
        try:
            gateway.start()
            make_traffic(gateway)
            photograph(gateway)
        finally:
            gateway.kill()


if __name__ == "__main__":
    main()
