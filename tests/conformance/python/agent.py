"""The behaviours that the conformance suite expects of every language."""

import importlib
import random
import secrets
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from skep import Agent, Ask, Fail, HostError, Part, Reject, Task, config, http, llm, mesh, output, state

agent = Agent("Conformance agent")
commands: dict[str, Callable[[Task, str], object]] = {}
counter = 0
generator = random.Random()


@agent.skill(read_only=True)
def add(a: int, b: int) -> int:
    """Adds two numbers."""
    return a + b


@agent.skill
def greet(name: str) -> str:
    """Greets someone."""
    return f"Hello, {name}!"


@dataclass
class Shelved:
    title: str
    copies: int
    price: float
    signed: bool
    at: tuple[float, float]
    due: datetime


@agent.skill
def shelve(
    title: str, copies: int = 1, price: float = 0, signed: bool = False, at: tuple[float, float] = (0, 0)
) -> Shelved:
    """Gives its arguments back."""
    return Shelved(title, copies, price, signed, at, datetime.fromisoformat("2030-01-31T09:30"))


@agent.resource("test://greeting", media_type="text/plain")
def greeting() -> str:
    """A greeting."""
    return "hello"


@agent.resource("test://users/{id}")
def user(id: str) -> str:
    """One user."""
    return f"user {id}"


@agent.prompt
def review(code: str) -> str:
    """Asks for a review."""
    return f"Review: {code}"


@agent.on_message
def handle(task: Task) -> object:
    if task.history:
        return f"{task.answer} after {len(task.history)}"
    name, rest = split(next((part.content for part in task.parts if part.kind == "text"), ""))
    if name not in commands:
        raise Reject(f"unknown command `{name}`")
    try:
        return commands[name](task, rest)
    except HostError as error:
        return str(error)


def split(text: str) -> tuple[str, str]:
    first, _, rest = text.partition(" ")
    return first, rest


def command(function: Callable[[Task, str], object]) -> None:
    commands[function.__name__.rstrip("_")] = function


@command
def echo(task: Task, text: str) -> str:
    return text


@command
def fail(task: Task, text: str) -> None:
    raise Fail(text)


@command
def reject(task: Task, text: str) -> None:
    raise Reject(text)


@command
def throw(task: Task, text: str) -> None:
    raise RuntimeError(text)  # conformance-throw


@command
def stream(task: Task, count: str) -> Iterator[str]:
    output.status("streaming")
    yield from map(str, range(int(count)))


@command
def ask(task: Task, _: str) -> None:
    raise Ask("Which city?")


@command
def pauses(task: Task, peer: str) -> str:
    answer = task.ask("Sure?")
    task.sleep(0.01)
    return f"{answer}, {mesh.call(peer, 'ask', relay_questions=True).text}"


@command
def artifact(task: Task, name: str) -> str:
    output.artifact(name, "content")
    return "done"


@command
def parts(task: Task, _: str) -> list[Part] | None:
    first_text = next(part for part in task.parts if part.kind == "text")
    return [part for part in task.parts if part is not first_text] or None


@command
def whoami(task: Task, _: str) -> str:
    return f"{task.id} {task.context_id} {task.method} {task.caller}"


@command
def config_(task: Task, key: str) -> str:
    return config.get(key, "unset")


@command
def log(task: Task, text: str) -> str:
    output.log("warn", text)
    return "done"


@command
def random_(task: Task, _: str) -> str:
    return str(random.random())


@command
def now(task: Task, _: str) -> str:
    return str(int(time.time()))


@command
def sleep(task: Task, milliseconds: str) -> str:
    time.sleep(int(milliseconds) / 1000)
    return "done"


@command
def count(task: Task, _: str) -> str:
    global counter
    counter += 1
    return str(counter)


@command
def set_(task: Task, rest: str) -> str:
    state.set(*split(rest))
    return "done"


@command
def delete(task: Task, key: str) -> str:
    state.delete(key)
    return "done"


@command
def get(task: Task, key: str) -> str:
    value = state.get(key)
    return "unset" if value is None else value.decode()


@command
def keys(task: Task, prefix: str) -> str:
    return ",".join(state.keys(prefix))


@command
def swap(task: Task, rest: str) -> str:
    key, expected, value = rest.split(" ", 2)
    return "true" if state.swap(key, None if expected == "-" else expected, value) else "false"


@command
def peers(task: Task, _: str) -> str:
    return ",".join(peer.name for peer in mesh.peers())


@command
def call(task: Task, rest: str) -> str:
    children = [mesh.start(*split(rest)) for _ in range(2)]
    return "+".join(child.wait().text for child in children)


@command
def publish(task: Task, rest: str) -> str:
    mesh.publish(*split(rest))
    return "done"


@command
def fetch(task: Task, rest: str) -> str:
    method, rest = split(rest)
    url, body = split(rest)
    response = http.request(method, url, headers={"x-test": "1"}, body=body)
    return f"{response.status} {response.text}"


@command
def together(task: Task, origin: str) -> str:
    requests = [http.start("GET", f"{origin}/together/{n}") for n in range(5)]
    chats = [llm.start(f"together {n}") for n in range(5, 10)]
    return "".join([*(each.wait().text for each in requests), *(each.wait()["content"] for each in chats)])


@command
def stalls(task: Task, origin: str) -> str:
    response = http.start("GET", f"{origin}/drip")
    chunk = next(response.chunks()).decode()
    try:
        response.wait(timeout=0.01)
    except TimeoutError:
        response.cancel()
        return f"{chunk}, gave up"
    return f"{chunk}, more"


@command
def expire(task: Task, _: str) -> str:
    state.set("brief", "1", ttl=0.001)
    state.swap("long", None, "2", ttl=3600)
    return "done"


@command
def recall(task: Task, rest: str) -> str:
    model, text = split(rest)
    return llm.run(text, model=model, system="Be brief.", remember=True)


@command
def chat(task: Task, rest: str) -> object:
    model, text = split(rest)
    return llm.chat(text, model=model).get("content") or ""


@command
def relay(task: Task, rest: str) -> None:
    model, text = split(rest)
    llm.chat(text, model=model, relay=True)


@command
def tools(task: Task, rest: str) -> str:
    model, text = split(rest)
    return llm.run(text, model=model, tools=[add])


@command
def read(task: Task, path: str) -> str:
    try:
        return Path(path).read_text()
    except (OSError, ValueError) as error:
        return f"failed: {error}"


@command
def write(task: Task, rest: str) -> str:
    path, text = split(rest)
    try:
        Path(path).write_text(text)
    except (OSError, ValueError) as error:
        return f"failed: {error}"
    return "done"


# The rest is for Python alone, whose tasks start from a snapshot with no files.


@command
def entropy(task: Task, _: str) -> str:
    """Three words, each of which differs from task to task."""
    return f"{generator.random()} {uuid.uuid4()} {secrets.token_hex()}"


@command
def import_(task: Task, module: str) -> str:
    return importlib.import_module(module).__name__
