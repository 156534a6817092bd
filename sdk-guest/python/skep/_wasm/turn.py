"""One turn, from the bindings' task to their outcome."""

from componentize_py_types import Err
from wit_world.imports import types

from .. import _checks
from .._agent import Agent
from .._errors import HostError
from .._stop import Ask, Reject, Stop
from . import convert, logs
from .gateway import GATEWAY


def run(agent: Agent, task: types.Task) -> types.Outcome:
    try:
        try:
            return types.Outcome_Completed(convert.lower_parts(agent._run(GATEWAY, convert.lift_task(task))))
        except Ask as question:
            return types.Outcome_InputRequired(convert.lower_parts(question.parts))
    except Reject as reason:
        return types.Outcome_Rejected(_checks.text(str(reason), "a reason"))
    except Stop as error:
        failure = str(error)
    except HostError as error:
        failure = str(error)
        GATEWAY.log("warn", _checks.text(f"{logs.location(error) or 'uncaught'}: {failure}", "a log line"))
    except BaseException as error:  # Whatever got past here would trap.
        failure = logs.summary(error)
        logs.exception(error)
    finally:
        logs.finish_lines()
    raise Err(_checks.text(failure, "a failure"))
