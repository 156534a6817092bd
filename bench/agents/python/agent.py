import time

from skep import Agent, Task

agent = Agent("Returns its message, but `sleep` only after a long time")


@agent.on_message
def echo(task: Task) -> str:
    if task.text == "sleep":
        time.sleep(500)
    return task.text
