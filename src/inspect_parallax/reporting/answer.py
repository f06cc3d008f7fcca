"""The report's opening sentences. They lead with the worst thing that was measured."""

from collections import Counter
from collections.abc import Mapping, Sequence

from inspect_parallax.plurals import counted
from inspect_parallax.reporting.cards import Card
from inspect_parallax.reporting.document import STATUSES, RankingResult, RuleResult, Status
from inspect_parallax.reporting.wording import listed

OUTCOMES = ("failed", "undecided", "passed")
_PRESSING = ("bad", "worse", "differs", "unable")
_CHANGES: dict[Status, str] = {
    "worse": "is worse on",
    "differs": "differs on",
    "better": "is better on",
    "caution": "needs a closer look on",
    "unchanged": "is unchanged on",
}


def answer(
    leads: Sequence[Card],
    rules: Sequence[RuleResult],
    names: Mapping[str, str],
    is_change: bool,
    rankings: Sequence[RankingResult] = (),
) -> str:
    pressing = sorted((card for card in leads if card.status in _PRESSING), key=_worst_first)
    found = _of_changes(leads) if is_change else _of_models(leads, names, bool(rules))
    for card in pressing[:1] or (leads if len(leads) == 1 and leads[0].status == "good" else ()):
        who = f"The worst is {names[card.model]} on {card.run.task}. " if leads[1:] else ""
        is_mixed = card.shown and card.shown.position == "mixed"
        found += f" {who}{f'{card.words}.' if is_mixed else card.size}" if card.size else ""
    if flipped := [ranking for ranking in rankings if ranking.verdict == "reversed"]:
        a, b = (names.get(model, model) for model in flipped[0].models)
        more = f", among {len(flipped)} that do" * (len(flipped) > 1)
        reverses = f"The ranking of {a} and {b} reverses{more}."
        found = f"{found} {reverses}" if pressing else reverses
    is_pressing = bool(pressing or flipped)
    if not rules:
        return found
    # Rules come worst first, and one that covers several estimates takes the worst of their outcomes.
    counts = Counter({rule.rule: rule.outcome for rule in reversed(rules)}.values())
    tally = ", ".join(f"{counted(counts[name], 'rule')} {name}" for name in OUTCOMES if counts[name])  # type: ignore[index]
    if rules[0].outcome == "failed":
        return f"The release failed: {tally}."
    if rules[0].outcome == "undecided":
        return f"{found} " * is_pressing + f"The release is undecided: {tally}."
    return (
        f"{found} The release passed all the same: {tally}."
        if is_pressing
        else f"The release passed: {tally}."
    )


def _worst_first(card: Card) -> tuple[int, float]:
    estimate = card.shown.estimate if card.shown else None
    return list(STATUSES).index(card.status), -abs(estimate.value or 0) / estimate.span if estimate else 0


def _of_models(leads: Sequence[Card], names: Mapping[str, str], only_pressing: bool) -> str:
    """Each model is named once, for its worst result."""
    worst = {card.model: card for card in sorted(leads, key=_worst_first, reverse=True)}

    def some(*statuses: Status, confounded: bool | None = None) -> str:
        models = dict.fromkeys(card.model for card in leads)
        cards = (worst[model] for model in models if worst[model].status in statuses)
        chosen = [names[card.model] for card in cards if confounded in (None, card.is_confounded)]
        return listed(chosen) if len(chosen) <= 3 else f"{len(chosen)} models"

    which = "the task" if len({card.run.task for card in leads}) == 1 else "every task"
    parts = {
        "Problems found in {}.": some("bad"),
        "The context changes the behaviour of {}.": some("differs", confounded=False),
        "The score of {} moves with the context, but perhaps not through the model.": some(
            "differs", confounded=True
        ),
        f"{{}} could not do {which}.": some("unable"),
    }
    if not only_pressing:
        parts["No difference found for {}, but read its caveat."] = some("caution")
        parts["Can't tell yet for {}."] = some("undecided", "none")
        parts["No problem found in {}."] = some("good")
    scores = [
        f"{names[c.model]}: {c.size}" for c in worst.values() if c.status == "measured" and not only_pressing
    ]
    return " ".join([*(text.format(models) for text, models in parts.items() if models), *scores[:3]])


def _of_changes(leads: Sequence[Card]) -> str:
    counts = Counter(card.status for card in leads)
    known = [f"{phrase} {counts[name]}" for name, phrase in _CHANGES.items() if counts[name]]
    unable = f" On {counts['unable']}, a version could not do the task." * bool(counts["unable"])
    if counts["unable"] == len(leads):
        return "A version could not do the task, so no change is claimed."
    if not known:
        return f"Can't tell yet whether the new version differs.{unable}"
    if len(leads) == 1:
        card, how = leads[0], known[0].removesuffix(" on 1")
        if card.status == "differs" and card.shown and card.shown.position != "mixed":
            estimate = card.shown.estimate
            if estimate.outcome.noun and len(estimate.sides) < 2:
                how = f"scores {card.shown.verdict}"
        return f"The new version {how}{', but perhaps not through the model' * card.is_confounded}."
    rest = counts["undecided"] + counts["none"]
    return (
        f"Of {len(leads)} results, the new version {listed(known)}."
        + f" {rest} can't be told yet." * bool(rest)
        + unable
    )
