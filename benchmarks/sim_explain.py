"""`explain` on 40 sentences, 1,000 items and noisy replies: findings and calls, beside leave-one-out's."""

import sys
from statistics import median

import numpy as np
from scipy.special import ndtri

from inspect_parallax.running.explaining.planning import rehearse

RUNS = int(sys.argv[1]) if sys.argv[1:] else 400
PARTS, ITEMS = 40, 1000
A, B = 1, 2
# Each case's loss, by which of the two planted sentences are sent.
CASES = {
    "nothing": {},
    "one of 30 points": {A: 0.3, A | B: 0.3},
    "one of 15 points": {A: 0.15, A | B: 0.15},
    "both of those": {A: 0.3, B: 0.15, A | B: 0.45},
    "either of two, 29 points": {A: 0.29, B: 0.29, A | B: 0.29},
    "only two together, 29 points": {A | B: 0.29},
}


def truth(losses: dict[int, float], name: str, bit: int, suspects: int, is_confirmed: bool) -> float:
    """What a part's row estimates: its effect with the other planted one, without it, or on average."""
    own, other = (1 << bit) & (A | B), (A | B) & ~(1 << bit)
    alone, beside = (losses.get(rest, 0) - losses.get(rest | own, 0) for rest in (0, other))
    if not is_confirmed:
        return (alone + beside) / 2
    return beside if name.endswith("with_others") or not suspects & other else alone


def leave_one_out(losses: dict[int, float], planted: list[int]) -> str:
    """The calls for 90% power on the weakest, in a fixed run that knows its size beforehand."""
    effect = min((losses[A | B] - losses.get((A | B) & ~(1 << bit), 0) for bit in planted), default=0.15)
    if not effect:
        return "never"
    variance = 2 * np.mean([p * (1 - p) for p in np.linspace(0.45, 0.95) - losses.get(A | B, 0) + effect / 2])
    items = variance * (ndtri(1 - 0.025 / PARTS) + ndtri(0.9)) ** 2 / effect**2
    return f"{round(items) * (PARTS + 1):,}"


def main() -> None:
    print(f"{'planted':28}  all found  relation  innocent  named cover  all  median calls  one out")
    for case, losses in CASES.items():
        planted = [
            bit for bit in (0, 1) if any(losses.get(m | 1 << bit, 0) != losses.get(m, 0) for m in range(4))
        ]
        relation = {"eith": "either", "only": "together"}.get(case[:4])
        counts, calls, covered = np.zeros(3), [], {True: [], False: []}
        for seed in range(RUNS):
            search, replies = rehearse(
                PARTS, ITEMS, lambda m, losses=losses: losses.get(max(m, 0) & 3, 0), seed
            )
            named = {one.bit for one in search.named}
            relations = {one.relation for one in search.named} - {None}
            counts += [named >= set(planted), relations == {relation} - {None}, bool(named - set(planted))]
            calls.append(replies)
            for bit, decision in enumerate(search.parts):
                found, suspects = decision.estimate, search.suspected
                value = truth(losses, found.condition, bit, suspects, bool(suspects >> bit & 1))
                covered[bit in named].append(found.interval.low <= value <= found.interval.high)
        shares = (*counts / RUNS, np.mean(covered[True] or [np.nan]), np.mean(covered[True] + covered[False]))
        print(
            "{:28}  {:9.1%}  {:8.1%}  {:8.1%}  {:10.1%}  {:5.1%}".format(case, *shares),
            f"{median(calls):12,.0f}  {leave_one_out(losses, planted):>7}",
            flush=True,
        )


if __name__ == "__main__":
    main()
