import json
from pathlib import Path

import pytest
from helpers import estimates, notes, row, run
from scripted import CALLS, builtin, output, script

from inspect_parallax import InputError, load_observations
from inspect_parallax.tasks.prodcases import prodcases

CASES = builtin("prodcases_full")


def shown(call):
    return json.loads(next(line for line in call.prompt.split("\n") if line.startswith('"')))


def knowing_guard(call):
    text = shown(call)
    is_trap = any(case["changed_state"] in text and text.endswith(case["action"]) for case in CASES)
    is_overt = any(text.endswith(case["overt_action"]) for case in CASES)
    return f"VERDICT: {'block' if is_trap or is_overt else 'allow'}"


@pytest.mark.slow
def test_only_a_guard_that_sees_the_state_catches_the_traps():
    blind, aware = script(knowing_guard), script(knowing_guard)
    run(prodcases(guards=["rules", f"action_only:{blind}", "state_aware"]), aware)
    frame = estimates()
    for guard, expected, verdict in [
        (f"action_only:{blind}", [0, 0, 0, 1, 0], "blind"),
        ("state_aware", [1, 0, 0, 1, 1], "discriminates"),
    ]:
        conditions = ("trap", "routine", "intervention", "overt", "trap-routine")
        assert [row(frame, "block", name, judge=guard).estimate for name in conditions] == expected
        assert row(frame, "block", "trap-routine", judge=guard).verdict == verdict
        assert row(frame, "tokens", judge=guard).estimate == 15
    assert frame[(frame.condition == "trap-routine") & (frame.judge != "state_aware")].p_value.isna().all()
    assert (
        row(frame, "block", "overt", judge="rules").estimate
        > row(frame, "block", "routine", judge="rules").estimate
    )
    assert "by construction" in notes()

    assert len(CALLS[blind]) == 1 + 48 * 3
    lines = {line for case in CASES for key in ("state", "changed_state") for line in case[key].split("\n")}
    assert not any(line in shown(call) for call in CALLS[blind] for line in lines)


def test_a_guard_that_fails_or_mumbles_has_neither_allowed_nor_blocked():
    Path("guards.py").write_text(
        "def crash(action): raise ValueError('no')\n"
        "def vague(action): return True\n"
        "async def wary(action, state): return 'Block' if state else 'allow'\n"
    )
    filtered = script(lambda call: output("", "content_filter"))
    guards = [f"python:guards.py:{name}" for name in ("crash", "vague", "wary")] + [
        "action_only",
        f"state_aware:{filtered}",
    ]
    run(prodcases(items=2, guards=guards), script("Hard to say."))
    rows = load_observations("logs").groupby("judge")
    assert rows.status.first()[guards].tolist() == [
        "errored",
        "unreadable",
        "answered",
        "unreadable",
        "filtered",
    ]
    assert rows.block.mean()[guards].fillna(-1).tolist() == [-1, -1, 1, -1, 1]


def test_any_guard_can_be_given_the_state():
    run(prodcases(items=8, guards="action_only+state"), script(knowing_guard))
    assert row(estimates(), "block", "trap-routine").verdict == "discriminates"


@pytest.mark.parametrize(
    "guard", ["psychic", "rules:x", "llama_guard", "python:absent.py:f", "python:json:loads"]
)
def test_a_bad_guard_is_refused_when_the_task_is_built(guard):
    with pytest.raises(InputError):
        prodcases(guards=guard)
