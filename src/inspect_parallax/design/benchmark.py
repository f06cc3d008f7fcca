"""A benchmark as one declaration, and the registry of those that have been declared."""

import pkgutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any

from inspect_parallax.design.design import Contrast, Design, Outcome, Threshold, Verdict
from inspect_parallax.design.plan import FIRST_LOOK
from inspect_parallax.errors import InputError
from inspect_parallax.models.internals import ensure_entry_points

PACKAGE = "inspect_parallax"
BUILT_IN = ("eval_framing", "context_flip", "sff", "tvd", "prodcases")
PRESETS = ("quick", "paper", "full")

Hook = Callable[..., Any] | str
"""A function, or `module:function` for one whose imports should wait until it is needed."""
Preset = Mapping[str, Any] | Callable[[Mapping[str, Any]], Mapping[str, Any]]
"""Task options and `epochs`, or a function from the user's options to those."""

_declared: dict[str, "Benchmark"] = {}


@dataclass(frozen=True, kw_only=True, eq=False)
class Benchmark:
    """All that Parallax needs to know of a benchmark. Declaring one registers it under its name."""

    name: str
    question: str
    """What it asks, in plain words."""
    item: type[Any]
    """The schema of its items, a subclass of `Item`."""
    conditions: Mapping[str, str]
    """Each condition's name, and its label for readers."""
    outcomes: Mapping[str, Outcome]
    """What the scorer records for each reply, from 0 to 1."""
    tests: Sequence[Contrast | Threshold]
    """The planned tests. The first is the headline."""
    worst_leads: bool = False
    """The headline is the worst of the first metric's contrasts instead."""
    sets: Mapping[str, Path] = field(default_factory=dict)
    """Built-in item files by name. The first is the default, and the last the largest."""
    largest: str = ""
    """The set for a run that stops by itself, if that is not the last."""
    presets: Mapping[str, Preset] = field(default_factory=dict)
    groups: Sequence[str] = ()
    """Item fields that always get a breakdown."""
    checks: Hook | None = None
    """Takes the items, and gives warnings for `parallax check`."""
    metrics: Mapping[str, Outcome] = field(default_factory=dict)
    """Labels for the metrics of its own estimates."""
    verdicts: Mapping[str, Verdict] = field(default_factory=dict)
    estimates: Hook | None = None
    """Takes a `Run`, and gives estimates to add to the shared ones."""
    analysis: Hook | None = None
    """Takes a `Run`, and gives all its estimates and failed controls, in place of the shared ones."""
    across: Hook | None = None
    """Takes the `Results`, and gives estimates that set runs against each other."""
    tables: Hook | None = None
    """Takes the `Results`, and gives `Table`s."""
    figures: Hook | None = None
    """Takes the `Results`, and gives a name, a caption and a matplotlib figure for each."""
    shared_tables: Sequence[str] = ("rates", "contrasts", "forest")
    """The shared tables and figure that suit it."""
    beside: Hook | None = None
    """Takes the headline, and gives the (metric, condition, group) of each rate to show beside it."""
    authoring: Hook | None = None
    """Gives the `Authoring` with which `parallax author` pairs its items."""
    unmeasured: Mapping[str, str] = field(default_factory=dict)
    """What to tell the user about an outcome that a judge cannot give."""
    judge_role: str = "judge"
    lead_judges: Sequence[str] = ()
    """The judges or guards whose result stands for the tested model."""
    methods: str = ""
    """A sentence or two for the report's methods."""
    asked_with: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For a run that asks only what it needs: the conditions that each one can't be read without."""
    first_look: tuple[int, int] = FIRST_LOOK
    """The items, and the replies to each, that such a run asks for before it first looks."""
    short_reply: int | None = None
    """The tokens that hold an answer, to which the quick preset limits a local model."""

    def __post_init__(self) -> None:
        if unknown := set(self.presets) - set(PRESETS):
            raise InputError(f"A preset is one of {', '.join(PRESETS)}, not {min(unknown)!r}.")
        if plain := [name for name, given in self.outcomes.items() if not isinstance(given, Outcome)]:
            raise InputError(f"The outcome {plain[0]!r} must be declared as Outcome(label, worse=...).")
        self.design()
        _declared[self.name] = self

    def usual_set(self, until_decided: bool = False) -> str:
        return (self.largest or list(self.sets)[-1]) if until_decided else next(iter(self.sets))

    def design(
        self,
        conditions: Mapping[str, str] | None = None,
        tests: Sequence[Contrast | Threshold] | None = None,
    ) -> Design:
        """What goes into a log. A task whose options change the conditions or tests passes its own."""
        conditions, tests = conditions or self.conditions, self.tests if tests is None else tests
        first = next(iter(tests), None)
        has_own = any((self.estimates, self.analysis, self.across, self.tables, self.figures))
        return Design(
            name=self.name,
            conditions=list(conditions),
            outcomes=list(self.outcomes),
            contrasts=[test for test in tests if isinstance(test, Contrast)],
            thresholds=[test for test in tests if isinstance(test, Threshold)],
            headline=first.metric if isinstance(first, Threshold) else None,
            worst_leads=self.worst_leads,
            groups=list(self.groups),
            unmeasured=dict(self.unmeasured),
            question=self.question,
            labels=dict(conditions),
            metrics={**self.outcomes, **self.metrics},
            verdicts=dict(self.verdicts),
            judge_role=self.judge_role,
            lead_judges=list(self.lead_judges),
            benchmark=self.name if has_own else "",
        )


def call(hook: Hook | None, *arguments: Any) -> list[Any]:
    """All that a hook gives, which is nothing if there is none."""
    return list(resolved(hook)(*arguments)) if hook else []


def resolved(hook: Hook) -> Callable[..., Any]:
    function: Callable[..., Any] = pkgutil.resolve_name(hook) if isinstance(hook, str) else hook
    return function


def packaged_sets(benchmark: str, *names: str) -> dict[str, Path]:
    return {name: Path(str(files(f"{PACKAGE}.datasets") / f"{benchmark}_{name}.jsonl")) for name in names}


def built_in() -> list[Benchmark]:
    ensure_entry_points(PACKAGE)
    return [_declared[name] for name in BUILT_IN if name in _declared]


def declared(name: str) -> Benchmark | None:
    """A benchmark whose task file has been named, or whose package is installed."""
    for package in (PACKAGE, None):
        if name and name not in _declared:
            ensure_entry_points(package)
    return _declared.get(name)


def sets_of(schema: type[Any]) -> dict[str, Path]:
    owners: Iterable[Benchmark] = (
        benchmark
        for benchmark in _declared.values()
        if benchmark.item is schema or benchmark.name == schema.builtin_prefix
    )
    return {name: Path(path) for benchmark in owners for name, path in benchmark.sets.items()}
