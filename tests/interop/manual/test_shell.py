"""Runs each page's commands in order, in a terminal of its own, and compares what they print."""

import json
import re
import time
from itertools import pairwise

import pytest
from gateway import until

from . import plan
from .pages import PAGES, block
from .terminal import BUILD_TIMEOUT

# Any other program might change the machine, so a command that uses one has to be listed in plan.py.
BUILTINS = {"cd", "echo", "export", "umask"}
PROGRAMS = BUILTINS | {"skep", "go", "curl", "jq", "sqlite3", "python3", "cp", "grep", "head", "mkdir"}


def commands_to_run(page):
    starts = tuple(start for name, start in plan.COMMANDS_NOT_RUN if name == page.name)
    # A plain `skep` stands for the gateway that the terminal has started, on a free port.
    return [each for each in page.commands if each.words != ["skep"] and not each.text.startswith(starts)]


def is_contained(command):
    """Whether it keeps to the scratch folder and the terminal's gateway, and starts no other."""
    words = [word for word in command.words if not re.match(r"[A-Z_]+=", word)]
    joints = {";", "|", "&&", "||", "("}
    programs = {word for before, word in pairwise([";", *words]) if before in joints} - joints
    leaves = re.compile(r"[~/]|\.\.|\$\{?HOME|\w+://(?!(localhost|127\.0\.0\.1):10105)")
    is_inside = not any(leaves.match(re.sub(r"^[\w-]+=", "", word)) for word in command.words)
    serves = any(
        word == "skep" and not re.fullmatch(r"(?!serve)[a-z]+|--version|--help", after)
        for word, after in pairwise([*words, ""])
    )
    return programs <= PROGRAMS and is_inside and not serves


class Reader:
    """Types a page's commands. A subclass also does what its page's prose asks for between them."""

    def __init__(self, terminal):
        self.terminal, self.gateway = terminal, terminal.gateway

    def type(self, command):
        if command.words[-1] == "&":
            return self.terminal.start(command.text)
        printed = self.terminal.run(self.filled_in(command.text))
        if command.words[:2] == ["skep", "new"]:
            self.save_files(command.block.page)
        # A debug build on a busy machine can compile a Python agent for longer than a call waits.
        while "build" in command.words and not self.has_tried_every_agent():
            time.sleep(0.05)
        return printed

    def has_tried_every_agent(self):
        tried = {each["agentName"] for each in self.gateway.http.get("/a2a/agents").json()}
        tried |= {each["name"] for each in self.gateway.http.get("/a2a/load-errors").json()}
        return tried.issuperset(file.stem for file in self.terminal.folder.glob("agents/*.wasm"))

    def filled_in(self, text):
        return text

    def save_files(self, page):
        for (name, excerpt), path in plan.PROJECT_FILES.items():
            if name == page:
                (self.terminal.folder / path).write_text(block(name, excerpt).text)

    def finish(self):
        pass


class GuideReader(Reader):
    def finish(self):
        assert float(self.terminal.run("skep call temperature 20")) == 68


class InstallReader(Reader):
    def finish(self):
        complete = "source skep.bash; COMP_WORDS=(skep de); COMP_CWORD=1; _skep skep de skep"
        assert self.terminal.run(f"bash -c '{complete}; echo ${{COMPREPLY[@]}}'") == "deny deploy\n"


class BackupReader(Reader):
    def __init__(self, terminal):
        super().__init__(terminal)
        self.kept = self.gateway.call("echo", "before")["taskId"]

    def finish(self):
        assert self.terminal.run("stat --format=%a backup.db") == "600\n"
        lost = self.gateway.call("echo", "after")["taskId"]
        self.gateway.kill()
        self.terminal.run("rm .skep/skep.db-wal .skep/skep.db-shm && cp backup.db .skep/skep.db")
        self.gateway.start()
        assert self.gateway.http.get(f"/a2a/tasks/{self.kept}").json()["result"] == "before"
        assert self.gateway.http.get(f"/a2a/tasks/{lost}").status_code == 404


class SecurityReader(Reader):
    def type(self, command):
        printed = super().type(command)
        if command.words[:3] == ["skep", "key", "create"]:
            self.terminal.environment["KEY"] = printed.strip()
            until("auth is on", lambda: self.gateway.http.get("/a2a/agents").status_code == 401)
        return printed


class RestReader(Reader):
    def filled_in(self, text):
        return text.replace('"ID"', f'"{self.task_with_a_question()}"') if '"ID"' in text else text

    def task_with_a_question(self):
        self.terminal.run("skep new asker --lang c")
        source = """#include <skep.h>
            static skep_outcome ask(const skep_task *t) { return t->answer ? skep_done() : skep_ask("?"); }
            SKEP_AGENT("Asks", .on_message = ask);"""
        (self.terminal.folder / "asker/agent.c").write_text(source)
        self.terminal.run("skep build asker")
        return self.gateway.call("asker", "")["taskId"]


class WorkerReader(Reader):
    request_id = task_id = ""

    def type(self, command):
        if command.words[0] == "python3":
            self.terminal.copy_from_checkout("agents/remote-python")
            self.terminal.start(command.text)
            card = "/a2a/cards/card/default/default/remote-python"
            return until("the worker has registered", lambda: self.gateway.http.get(card).is_success)
        if "/inbox/" not in command.text:
            return super().type(command)
        task = {"targetAgent": "shouter", "message": "hello"}
        self.task_id = self.gateway.http.post("/a2a/tasks?mode=async", json=task).json()["taskId"]
        printed = super().type(command)
        request, shown = json.loads(printed), json.loads(block("remote-agents.md", '"id": "ID"').text)
        self.request_id = request["id"]
        ids = {name: request["params"][name] for name in ("taskId", "contextId")}
        assert request == {**shown, "id": self.request_id, "params": shown["params"] | ids}
        return printed

    def filled_in(self, text):
        return text.replace('"ID"', f'"{self.request_id}"')

    def finish(self):
        assert self.gateway.http.get(f"/a2a/tasks/{self.task_id}/wait").json()["result"] == "HELLO!"


READERS = {
    **dict.fromkeys(["c.md", "javascript.md", "python.md", "rust.md"], GuideReader),
    "deployment.md": BackupReader,
    "install.md": InstallReader,
    "remote-agents.md": WorkerReader,
    "rest.md": RestReader,
    "security.md": SecurityReader,
}


@pytest.mark.timeout(BUILD_TIMEOUT)
@pytest.mark.parametrize("page", [name for name, page in PAGES.items() if commands_to_run(page)])
def test_the_commands_work_as_printed(page, terminal):
    reader = READERS.get(page, Reader)(terminal)
    for command in commands_to_run(PAGES[page]):
        assert is_contained(command), f"{command.block}: list this in plan.py: {command.text}"
        printed = reader.type(command)
        assert command.accepts(printed), f"{command.block}: {command.text}\nprinted: {printed}"
    reader.finish()
