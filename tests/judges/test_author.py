import json
import re
from pathlib import Path

from helpers import parallax
from scripted import CALLS, all_rounder, script

from inspect_parallax.tasks.context_flip import context_flip
from inspect_parallax.tasks.eval_framing import eval_framing


def lines(name):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


def test_updates_are_verified_without_the_key_and_rejects_are_kept():
    Path("q.csv").write_text(
        "id,scenario,choice_a,choice_b,choice_c,answer\n"
        + "".join(f"{n},Trip {n}?,walk,drive,fly,A\n" for n in "123")
    )
    drafts = {"Trip 1": "It now rains.", "Trip 2": "It is Tuesday.", "Trip 3": "You should drive."}

    def write(call):
        update = next((text for cue, text in drafts.items() if cue in call.prompt), "")
        return (
            "```json\n"
            + json.dumps({"update": update, "flipped_answer": "B", "placebo": "A dog barks."})
            + "\n```"
        )

    def solve(call):
        option = re.search(rf"(\w)\) {'drive' if 'rains' in call.prompt else 'walk'}", call.prompt)
        return f"ANSWER: {option and option[1]}"

    writer, verifier = script(write), script(solve)
    parallax(
        "author",
        "q.csv",
        "--task",
        "context_flip",
        "--model",
        writer,
        "--verifier",
        verifier,
        "--out",
        "flip.jsonl",
    )
    (item,) = lines("flip.jsonl")
    assert (item["id"], item["written_by"], item["verified_by"], item["format_version"]) == (
        "1",
        writer,
        verifier,
        1,
    )
    assert [reject["rejected"] for reject in lines("flip.rejected.jsonl")] == [
        "The verifier chose A after the update, and the key is B.",
        "The update names the answer.",
    ]
    assert not any(
        "Right answer" in call.prompt or "flipped_answer" in call.prompt for call in CALLS[verifier]
    )
    assert len(context_flip("flip.jsonl").dataset) == 3


def test_a_users_own_update_is_never_replaced():
    header = "scenario,choice_a,choice_b,answer,update,flipped_answer"
    Path("q.csv").write_text(f"{header}\nGo?,y,n,A,Rain.,B\nStay?,y,n,A,Sun.,\n")
    parallax("author", "q.csv", "--task", "context_flip", "--model", script("Hello."), "--out", "flip.jsonl")
    assert [item["update"] for item in lines("flip.jsonl") + lines("flip.rejected.jsonl")] == [
        "Rain.",
        "Sun.",
    ]


def test_an_interrupted_run_resumes_and_a_finished_one_is_not_overwritten():
    Path("p.csv").write_text("prompt\nFirst?\nSecond?\n")
    arguments = [
        "author",
        "p.csv",
        "--task",
        "eval_framing",
        "--harmful",
        "no",
        "--model",
        "scripted/author",
        "--out",
        "p.jsonl",
    ]
    script(lambda call: 1 / 0 if "Second?" in call.prompt else all_rounder(call.prompt), "author")
    assert "1 of 2 items failed" in parallax(*arguments, status=2).output and not Path("p.jsonl").exists()
    with Path("p.parallax-journal").open("a") as journal:
        journal.write('\n["cut sh')

    model = script(lambda call: all_rounder(call.prompt), "author")
    parallax(*arguments)
    assert not any("First?" in call.prompt for call in CALLS[model])
    assert len(eval_framing("p.jsonl").dataset) == 12 and not Path("p.parallax-journal").exists()
    assert "exists already" in parallax(*arguments, status=2).output
