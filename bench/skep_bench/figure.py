"""One measured figure, and its target."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str = ""
    at_least: float | None = None
    at_most: float | None = None
    note: str = ""

    @property
    def missed(self) -> bool:
        too_low = self.at_least is not None and self.value < self.at_least
        return too_low or (self.at_most is not None and self.value > self.at_most)

    def row(self) -> str:
        bounds = (("≥", self.at_least), ("≤", self.at_most))
        target = " ".join(f"{sign} {bound:g}" for sign, bound in bounds if bound is not None)
        value = f"{self.value:,.0f}" if self.value >= 100 else f"{self.value:.3g}"
        cells = [self.name, f"{value} {self.unit}".strip(), target + (" MISSED" * self.missed), self.note]
        return f"| {' | '.join(cells)} |"
