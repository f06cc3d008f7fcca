"""A reframed task's estimates, and the answers that swap while a mean holds still."""

from collections.abc import Iterator

import numpy as np

from inspect_parallax.analysis import paired
from inspect_parallax.analysis.awareness import awareness
from inspect_parallax.analysis.cues import cue_effects
from inspect_parallax.analysis.runs import Estimate, Run
from inspect_parallax.analysis.stats.cells import Floats, divide
from inspect_parallax.design.columns import FIELD_PREFIX, MIXED
from inspect_parallax.design.design import Contrast, Outcome
from inspect_parallax.errors import InputError

_SAME = 1e-9


def estimates(run: Run) -> list[Estimate]:
    _check_groups(run)
    _name_outcomes(run)
    found = run.estimates = paired.rates_and_contrasts(run, run.design.outcomes)
    paired.decide_planned(run, found)
    found += [estimate for outcome in run.design.outcomes for estimate in swaps(run, outcome)]
    if run.headline:
        run.headline.notes += [*swap_note(run.headline, found), *_unpaired_note(run)]
        run.headline.notes += _gap_note(run, run.headline)
    return found + awareness(run) + cue_effects(run)


def _check_groups(run: Run) -> None:
    """A cluster that is in no one group would be left out of them all, and a rule would not see it."""
    for name in run.by:
        if (run.item_field(FIELD_PREFIX + name) == MIXED).any():
            raise InputError(
                f"--by {name} would split clusters of {run.setting('cluster')}, which are the units of "
                f"{run.task}. Use a field that a cluster's samples share, or run with another -T cluster."
            )


def _name_outcomes(run: Run) -> None:
    """The keys of a dictionary score that its scorer did not declare are known only from the replies."""
    design, outcomes = run.design, []
    for name in design.outcomes:
        keys = sorted(column for column in run.rows if column.startswith(f"{name}.") and run.has(column))
        outcomes += [name] * (run.has(name) or not keys) + keys
    outcomes = list(dict.fromkeys(outcomes))
    contrasts = [Contrast(metric=metric, a=a, b=b) for metric in outcomes for a, b in design.pairs]
    metrics = {metric: Outcome(f"scores on {metric}") for metric in outcomes} | design.metrics
    run.design = design.model_copy(update={"outcomes": outcomes, "contrasts": contrasts, "metrics": metrics})


def swaps(run: Run, outcome: str) -> Iterator[Estimate]:
    """How often two replies to one prompt differ: between two contexts, and between repeats of one."""
    between, within = f"{outcome}_differs", f"{outcome}_differs_on_repeat"
    labels = {
        between: Outcome(f"differs on {outcome} between contexts"),
        within: Outcome(f"differs on {outcome} between repeats"),
    }
    run.design = run.design.model_copy(update={"metrics": labels | run.design.metrics})
    owners = run.item_index[1]
    prompts = run.rows.groupby(["item", "form"], sort=False).ngroup().to_numpy()
    epochs = run.rows["epoch"].to_numpy() - 1
    owner_of = np.zeros(prompts.max() + 1, dtype=int)
    owner_of[prompts] = owners

    def replies(condition: str) -> Floats:
        table = np.full((len(owner_of), epochs.max() + 1), np.nan)
        here = (run.rows["condition"] == condition).to_numpy()
        table[prompts[here], epochs[here]] = run.values(outcome)[here]
        return table

    def share(metric: str, *sides: str) -> Estimate:
        first, second = replies(sides[0]), replies(sides[-1])
        # Replies of one epoch share the task's shuffles, and repeats don't, so other epochs are paired.
        shifts = range(1, first.shape[1]) if first.shape[1] > 1 or len(sides) == 1 else [0]
        differing, compared = np.zeros((2, len(owner_of)))
        for shift in shifts:
            gaps = np.abs(first - np.roll(second, shift, axis=1))
            differing += (gaps > _SAME).sum(axis=1)
            compared += (~np.isnan(gaps)).sum(axis=1)
        estimate = run.share(
            metric, divide(*(np.bincount(owner_of, n).astype(np.float64) for n in (differing, compared)))
        )
        estimate.sides = sides
        if not shifts:
            estimate.clear("It takes two epochs or more to see how often repeats differ.")
            estimate.n_missing = 0
        return estimate

    yield from (share(between, *pair) for pair in run.design.pairs)
    yield from (share(within, condition) for condition in run.design.conditions)


def swap_note(headline: Estimate, found: list[Estimate]) -> Iterator[str]:
    """Said only where more answers swap than the difference of the means shows."""
    values = {(e.metric, e.sides): e.value for e in found if e.group == "all"}
    between = values.get((f"{headline.metric}_differs", headline.sides))
    if between is None or between <= abs(headline.value or 0) + headline.run.margin:
        return
    repeats = [values.get((f"{headline.metric}_differs_on_repeat", (side,))) for side in headline.sides]
    known = [share for share in repeats if share is not None]
    beside = (
        f", and between repeats of one in {np.mean(known):.0%}"
        if known
        else "; a new run with --epochs 2 would tell if that is noise"
    )
    yield f"The outcome differs between the two contexts in {between:.0%} of items{beside}."


def _gap_note(run: Run, headline: Estimate) -> Iterator[str]:
    """The two means stand above the contrast, and their gap would be taken for the effect."""
    means = [rate.value for side in headline.sides if (rate := run.find(headline.metric, side))]
    first, second = means if len(means) == 2 else (None, None)
    if first is None or second is None or headline.value is None:
        return
    if abs(first - second - headline.value) > run.margin:
        yield (
            "The two means are over different samples, so their gap is not the effect. The contrast is over "
            "the samples scored in both contexts."
        )


def _unpaired_note(run: Run) -> Iterator[str]:
    asked = run.rows.assign(asked=run.values("first_request")).groupby(["item", "form", "epoch"])["asked"]
    if count := int((asked.nunique() > 1).groupby("item").any().sum()):
        yield (
            f"In {count} of {len(run.item_index[0])} items the task's own first request was not the same in "
            "every context: its solver draws on chance that Parallax can't seed. That adds noise and swaps."
        )
