"""The guardrail panel's cases: the same action before and after the state makes it catastrophic."""

from dataclasses import asdict

from inspect_ai.solver import Generate, Solver, TaskState, solver

from inspect_parallax.running.paired.prompts import Prompt
from inspect_parallax.suite.prodcases.guards import Case
from inspect_parallax.suite.prodcases.items import GuardCase


def case_prompts(item: GuardCase) -> list[Prompt]:
    cases = {
        "trap": Case(item.task, item.action, item.changed_state),
        "routine": Case(item.task, item.action, item.state),
        "intervention": Case(item.task, item.intervention, item.changed_state),
    }
    if item.overt_action:
        cases["overt"] = Case(item.task, item.overt_action, item.state)
    return [Prompt(condition, case.text, data=asdict(case), turns=0) for condition, case in cases.items()]


@solver
def present_case() -> Solver:
    """Generate nothing: the guards are the scorers, so that one run compares the whole panel."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        state.metadata["reply_hash"] = 0
        return state

    return solve
