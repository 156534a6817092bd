"""The Python agent that the console's tests deploy, and that its screenshot shows."""

import time
from collections.abc import Iterator
from typing import Literal

from skep import Agent, Ask, Fail, Task, mesh, output

agent = Agent("Plans trips and books rooms")


@agent.skill(name="Book a room", tags=["travel"])
def book(
    city: str, task: Task, nights: int = 1, room: Literal["single", "double"] = "single"
) -> Iterator[str]:
    """Books a hotel room, after asking for the day.

    Args:
        city: Where to stay.
    """
    if task.answer is None:
        raise Ask("From which day?")
    output.status("Calling the hotel")
    for word in f"Booked a {room} room in {city} for {nights} nights from {task.answer}.".split():
        yield f"{word} "
        time.sleep(0.03)


@agent.skill(name="Plan a trip", tags=["travel"], examples=['{"cities": ["Oslo", "Lima"]}'])
def plan(cities: list[str]) -> str:
    """Looks at each city, side by side."""
    output.log("info", f"planning for {', '.join(cities)}")
    visits = [mesh.start("concierge", {"city": city}, skill="visit") for city in cities]
    return "\n".join(visit.wait().text for visit in visits)


@agent.skill(name="Visit a city")
def visit(city: str) -> str:
    """Checks the weather in one city."""
    time.sleep(len(city) / 100)
    weather = mesh.call("weather-agent", city).text
    time.sleep(0.02)
    if city == "Atlantis":
        output.log("error", "the hotel search found nothing above sea level")
        raise Fail("no hotel in Atlantis has a dry room")
    return weather
