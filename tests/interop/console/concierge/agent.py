"""The Python agent that the console's tests deploy."""

from collections.abc import Iterator
from typing import Literal

from skep import Agent, Ask, Task

agent = Agent("Books hotel rooms")


@agent.skill(name="Book a room")
def book(
    city: str, task: Task, nights: int = 1, room: Literal["single", "double"] = "single"
) -> Iterator[str]:
    """Books a room, after asking for the day."""
    if task.answer is None:
        raise Ask("From which day?")
    yield f"Booked a {room} room in {city} "
    yield f"for {nights} nights from {task.answer}."
