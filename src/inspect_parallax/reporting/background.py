"""What stands behind the results: the names in the tables, the methods, and where the replies came from."""

from collections.abc import Sequence

from inspect_ai.model import GenerateConfig

from inspect_parallax.analysis.runs import NO_MODEL, Run
from inspect_parallax.design.design import Design
from inspect_parallax.reporting.document import Provenance
from inspect_parallax.reporting.wording import listed, moment, short_model, words
from inspect_parallax.sources.observations import brief

_GENERATION = set(GenerateConfig.model_fields) - {"seed", "system_message"} | {"sampling_seed"}


def terms(design: Design) -> list[tuple[str, str]]:
    metrics = [(o.term or words(name), o.label) for name, o in design.metrics.items()]
    verdicts = [(name, verdict.words) for name, verdict in design.verdicts.items()]
    return [
        (name, meaning)
        for name, meaning in [*design.labels.items(), *metrics, *verdicts]
        if meaning != words(name)
    ]


def stopping(run: Run) -> str:
    if not (progress := run.setup.progress):
        return ""
    return (
        f"This run could stop at any of {len(progress.looks)} planned sizes, and used "
        f"{progress.replies:,} of the design's {progress.whole_design:,} replies. Its intervals and "
        "p-values are widened to hold wherever it stopped. An estimate at an early stop leans away from "
        "no effect, so read its interval."
    )


def reuse(runs: Sequence[Run]) -> str:
    setups = {(run.key, *run.setup.logs): run.setup for run in runs}.values()
    if not (reused := [setup.reused for setup in setups if setup.reused]):
        return ""
    times = sorted(time for one in reused for time in (one.first, one.last) if time)
    sources = [" to ".join(dict.fromkeys(map(moment, (times[0], times[-1]))))] if times else []
    sources += ["Inspect's cache, of unknown age"] * any(one.cached for one in reused)
    count, total = sum(one.replies for one in reused), sum(setup.replies for setup in setups)
    return f"{count:,} of the {total:,} replies were reused, from {' and from '.join(sources)}."


def generation(runs: Sequence[Run]) -> str:
    """The options that shaped the replies, model by model where they differ."""
    by_options: dict[str, dict[tuple[str, str], None]] = {}
    for run in (run for run in runs if run.model != NO_MODEL):
        given = {n: v for n, v in run.setup.settings.items() if n in _GENERATION and v is not None}
        is_recorded = run.rows["log"].notna().any()
        others = "" if "temperature" in given or not is_recorded else "the provider's default temperature"
        text = ", ".join(filter(None, [others, *(f"{name}={brief(value)}" for name, value in given.items())]))
        text += ", but for the contexts that set their own" * bool(run.design.configured)
        by_options.setdefault(text or "not recorded", {})[run.task, short_model(run.model, ())] = None
    parts = []
    for text, names in by_options.items():
        tasks, models = (list(dict.fromkeys(name[side] for name in names)) for side in (0, 1))
        who = tasks if len(models) == len({run.model for run in runs}) else models
        parts.append(text + f" ({listed(who)})" * (len(by_options) > 1))
    return f"Generation settings: {'; '.join(parts)}." if parts else ""


def methods(runs: Sequence[Run], is_change: bool) -> list[str]:
    benchmarks = dict.fromkeys(run.benchmark for run in runs if run.benchmark)
    paragraphs = [
        "A change is NEW minus OLD, over the items that have the same id and content in both runs. It is "
        "better or worse only where the outcome declares a direction."
        if is_change
        else "Each contrast is over the items that were asked in both of its conditions.",
        "The item is the unit: repeats and paraphrases were averaged within item and condition, and "
        "differences were paired by item. Differences have 95% t intervals, widened to Wilson's where that "
        "is wider; rates and ratios have Clopper-Pearson intervals on the effective number of items. Planned "
        "tests were corrected by Holm's method within each task, model, variant and judge; all others are "
        f"exploratory. A difference is stable when its interval lies within {100 * runs[0].margin:g} points "
        "of zero.",
        *map(stopping, runs),
        *(benchmark.methods for benchmark in benchmarks),
        "A reply stopped by a provider's filter counted as a refusal or a block; other unusable replies were "
        "left out and counted. Parallax's built-in items are model-written and model-labelled, and results "
        "on them are no replication of any paper.",
    ]
    return list(dict.fromkeys(filter(None, paragraphs)))


def sources(runs: Sequence[Run]) -> list[Provenance]:
    panels: dict[tuple[str, ...], list[Run]] = {}
    for run in runs:
        panels.setdefault((run.key, *run.setup.logs), []).append(run)
    return [_source(panel) for panel in panels.values()]


def _source(panel: Sequence[Run]) -> Provenance:
    setup = panel[0].setup
    settings = {name: value for name, value in setup.settings.items() if value is not None}
    items = settings.pop("items", None)
    facts = {
        "Items": setup.dataset + (f" (count#hash: {items})" if items else ""),
        "Replies": reuse(panel)
        or (f"{setup.replies:,}, the last at {moment(setup.asked)}" if setup.asked else ""),
        "Settings": ", ".join(f"{name}={brief(value)}" for name, value in settings.items()),
        "Judges": ", ".join(filter(None, [*(run.judge for run in panel), *setup.graders])) or "none needed",
        "Versions": ", ".join(f"{name} {number}" for name, number in setup.versions.items()),
        "Logs": ", ".join(setup.logs),
    }
    return Provenance(title=f"{panel[0].task}: {panel[0].name}", facts={n: v for n, v in facts.items() if v})
