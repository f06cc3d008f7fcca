"""Stopping a task before it pays for replies that could not be used."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import wraps

from inspect_ai.scorer import Score, Scorer, Target
from inspect_ai.solver import Generate, Solver, TaskState, solver

from inspect_parallax.design.columns import CONFIG_IGNORED, SETTINGS_SENT
from inspect_parallax.design.design import Design
from inspect_parallax.errors import InputError, one_line
from inspect_parallax.models.calls import Once
from inspect_parallax.running.health import Health
from inspect_parallax.running.paired.scores import Check, Panel, conformed

LABEL_ORIGIN = "label_origin"
"""In a score's metadata: a hash of the judge or guard that gave it."""


@dataclass
class Preflight:
    """The trial calls, and the first fault that would spoil every later sample too."""

    check: Check | None
    fault: str | None = None
    health: Health = field(default_factory=Health)
    label_origins: Mapping[str, str] = field(default_factory=dict)
    """By judge."""
    on_sample: Callable[[], None] = lambda: None
    _once: Once[None] = field(default_factory=Once)

    async def run(self) -> None:
        await self._once.get("trial", self._try)
        if self.fault:
            raise InputError(self.fault)

    async def _try(self) -> None:
        try:
            if self.check:
                await self.check()
        except Exception as error:
            self.fault = one_line(error)


def ready(preflight: Preflight) -> Solver:
    """Each sample's first step. The first sample makes the trial calls, and the others wait for it."""

    @solver(name="preflight")
    def step() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            await preflight.run()
            preflight.health.admit(state)
            preflight.on_sample()
            return state

        return solve

    return step()


def checked(scorer: Scorer, design: Design, panel: Panel, preflight: Preflight) -> Scorer:
    """The same scorer, under its own name, held to the design's outcomes."""

    @wraps(scorer)
    async def score(state: TaskState, target: Target) -> Score | None:
        preflight.health.watch(state)
        given = await scorer(state, target)
        try:
            found = conformed(given, design, panel.outcomes)
        except InputError as error:
            preflight.fault = preflight.fault or error.text
            raise
        if found.metadata and preflight.health.compares_settings:
            found.metadata |= {
                n: state.metadata[n] for n in (SETTINGS_SENT, CONFIG_IGNORED) if n in state.metadata
            }
        if found.metadata and (origin := preflight.label_origins.get(found.metadata["judge"])):
            found.metadata[LABEL_ORIGIN] = origin
        return found

    return score
