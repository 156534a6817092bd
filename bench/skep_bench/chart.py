"""Draws the shares of the floor in docs/performance.md: `PYTHONPATH=bench python3 -m skep_bench.chart`."""

import re
from html import escape

from .servers import ROOT

ROW = re.compile(r"^\| (?P<name>[^|]+) \| (?P<share>0\.\d+) \([\d,]+/s\) \|", re.MULTILINE)
TITLE = "Sync tasks, as a share of the floor"
LEFT, WIDTH, STEP = 290, 420, 28


def _bar(index: int, name: str, share: str) -> str:
    top = 40 + index * STEP
    end = LEFT + WIDTH * float(share)
    label = escape(name.replace("`", ""))
    return (
        f'<text x="{LEFT - 10}" y="{top + 14}" text-anchor="end">{label}</text>'
        f'<rect x="{LEFT}" y="{top}" width="{WIDTH * float(share):.0f}" height="18" fill="#d9971e"/>'
        f'<text x="{end + 6:.0f}" y="{top + 14}">{share}</text>'
    )


def draw(page: str) -> str:
    rows = [("The floor", "1"), *ROW.findall(page)]
    size = f'width="{LEFT + WIDTH + 40}" height="{50 + len(rows) * STEP}"'
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">',
        f'<rect {size} fill="#fff"/>',
        f'<text x="16" y="22" font-weight="bold">{TITLE}</text>',
        *(_bar(index, *row) for index, row in enumerate(rows)),
        "</svg>\n",
    ]
    return "\n".join(lines)


if __name__ == "__main__":
    (ROOT / "docs/performance.svg").write_text(draw((ROOT / "docs/performance.md").read_text()))
