"""One measured figure, and its target."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median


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


def ratio(
    name: str,
    rounds: Sequence[Sequence[float]],
    unit: str,
    form: str,
    at_least: float | None = None,
    at_most: float | None = None,
) -> Figure:
    """The median of each round's first value over its second. `form` shows one value."""
    note = " against ".join(form.format(median(values)) for values in zip(*rounds, strict=True))
    return Figure(name, median(own / other for own, other in rounds), unit, at_least, at_most, note)
