"""Code as it would be written for CPython. Each skill's argument is the origin of a web API."""

import asyncio
import os
import urllib.request
from collections.abc import AsyncIterator

import httpx
import requests
from openai import AsyncOpenAI, OpenAI, OpenAIError
from openai.types.chat import ChatCompletionMessageParam
from skep import Agent, Task, http, llm, mesh

MODELS = "http://llm.skep.internal/v1"

agent = Agent("Uses ordinary libraries")


@agent.skill
async def together(origin: str) -> str:
    async with httpx.AsyncClient() as client:
        responses = await asyncio.gather(*(client.get(f"{origin}/together/{n}") for n in range(10)))
    return "".join(response.text for response in responses)


@agent.skill(id="modelsTogether")
def models_together() -> str:
    async def ask_all() -> list[dict[str, str]]:
        return await asyncio.gather(*(llm.start(f"together {n}") for n in range(10)))

    return "".join(reply["content"] for reply in asyncio.run(ask_all()))


@agent.skill
def drip(origin: str) -> str:
    with httpx.stream("GET", f"{origin}/drip") as response:
        pieces = response.iter_text()
        first = next(pieces)
        requests.get(f"{origin}/more")
        return "+".join([first, *pieces])


@agent.skill(id="giveUp")
async def give_up(origin: str, task: Task) -> str:
    try:
        await asyncio.wait_for(httpx.AsyncClient().get(f"{origin}/silent"), 0.05)
    except TimeoutError as error:
        return f"{type(error).__name__} {task.ask('Go on?')}"
    return "answered"


@agent.skill
async def countdown() -> AsyncIterator[str]:
    async def after(seconds: float, text: str) -> str:
        await asyncio.sleep(seconds)
        return (await mesh.start("echo", text)).text

    for reply in await asyncio.gather(after(0.02, "2"), after(0.01, "1")):
        yield reply
    yield await asyncio.to_thread(os.getenv, "GREETING", "")


@agent.skill
def clients(url: str) -> str:
    """What each client gets from that URL, with a POST and within a second."""

    def with_urllib() -> str:
        with urllib.request.urlopen(url, b"sent", timeout=1) as response:
            return str(response.read().decode())

    def outcome(send: object) -> str:
        assert callable(send)
        try:
            return str(send())
        except (OSError, httpx.HTTPError) as error:
            return f"{type(error).__name__}: {error}"

    sends = (
        lambda: httpx.post(url, content=b"sent", timeout=1, follow_redirects=True).text,
        lambda: requests.post(url, data=iter([b"se", b"nt"]), timeout=1).text,
        with_urllib,
    )
    return "\n".join(map(outcome, sends))


@agent.skill
def unawaited(origin: str) -> str:
    http.start("POST", f"{origin}/echo", body="sent all the same")
    return os.environ["GREETING"]


@agent.skill
async def race(origin: str) -> str:
    first = [asyncio.ensure_future(http.start("GET", f"{origin}/{path}")) for path in ("silent", "echo")]
    done, _ = await asyncio.wait(first, return_when=asyncio.FIRST_COMPLETED)
    return done.pop().result().text


@agent.skill
def hoard(origin: str) -> str:
    """Leaves more responses unread than the agent may have connections."""
    unread = [http.start("GET", f"{origin}/echo") for _ in range(300)]
    return requests.get(f"{origin}/echo").text + str(sum(pending.wait().ok for pending in unread))


@agent.skill
def notify(origin: str, task: Task) -> str:
    pending = http.start("POST", f"{origin}/echo", body="please answer")
    return f"{task.ask('Go on?')} {pending.wait().text}"


@agent.skill
async def twice(origin: str) -> str:
    pending = http.start("GET", f"{origin}/echo")

    async def text() -> str:
        return (await pending).text

    return "".join(await asyncio.gather(text(), text()))


@agent.skill
def headers(origin: str) -> str:
    return (
        httpx.get(f"{origin}/latin-1").headers["x-name"]
        + requests.get(f"{origin}/echo", headers={"x-name": "café".encode()}).text
    )


@agent.skill
def gzip(origin: str) -> str:
    return f"{httpx.get(f'{origin}/gzip').text} {requests.get(f'{origin}/gzip').text}"


@agent.skill(id="openai")
async def use_openai(prompt: str) -> str:
    client = OpenAI(base_url=MODELS, api_key="unused")
    messages: list[ChatCompletionMessageParam] = [{"role": "user", "content": prompt}]
    whole = client.chat.completions.create(model="default", messages=messages)
    chat = AsyncOpenAI(base_url=MODELS, api_key="unused").chat
    stream = await chat.completions.create(model="default", messages=messages, stream=True)
    streamed = "".join([chunk.choices[0].delta.content or "" async for chunk in stream])
    vector = (
        client.embeddings.create(model="default", input=prompt, encoding_format="float").data[0].embedding
    )
    try:
        refusal = str(client.chat.completions.create(model="other", messages=messages))
    except OpenAIError as error:
        refusal = str(error)
    return "\n".join([whole.choices[0].message.content or "", streamed, ",".join(map(str, vector)), refusal])
