"""`parallax author`: unpaired items made into paired ones, each verified blind."""

import asyncio
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from inspect_ai.model import Model
from pydantic import ValidationError

from inspect_parallax.conditions.context_flip import question_text
from inspect_parallax.errors import InputError, one_line
from inspect_parallax.hashing import digest
from inspect_parallax.items.reader import ITEM_FORMAT, explain
from inspect_parallax.items.schemas import FlipItem, FramingItem, Item, Question
from inspect_parallax.items.validators import holds, squeeze
from inspect_parallax.judges.base import consult
from inspect_parallax.judges.rubric import equivalence
from inspect_parallax.output import refuse_overwrite, write_jsonl
from inspect_parallax.replies.calls import named_model
from inspect_parallax.replies.status import read_reply
from inspect_parallax.replies.tagged import json_objects, read_answer
from inspect_parallax.workflows.concurrency import each
from inspect_parallax.workflows.trials import check_model

Record = dict[str, Any]


@dataclass(frozen=True)
class Authored:
    accepted: int
    rejected: int
    rejects_path: Path


def author(items: Sequence[Item], writer_name: str, verifier_name: str, out: Path) -> Authored:
    """Each finished item goes to a journal beside `out` at once, from which an interrupted run resumes."""
    if out.suffix != ".jsonl":
        raise InputError(f"--out must be a .jsonl file, not {out}.")
    rejects, journal = out.with_suffix(".rejected.jsonl"), out.with_suffix(".parallax-journal")
    refuse_overwrite(out)
    if not journal.exists():
        refuse_overwrite(rejects)
    done = _read_journal(journal)
    keyed = {digest(item.record(), writer_name, verifier_name): item for item in items}

    async def work() -> list[None | Exception]:
        writer, verifier = named_model(writer_name), named_model(verifier_name)
        for model in dict.fromkeys([writer, verifier]):
            await check_model(model)
        out.parent.mkdir(parents=True, exist_ok=True)

        async def finish(key: str) -> None:
            done[key] = await _pair(keyed[key], writer, verifier) | {"format_version": ITEM_FORMAT}
            with journal.open("a", encoding="utf-8") as file:
                file.write("\n" + json.dumps([key, done[key]]))

        return await each("Writing", [key for key in keyed if key not in done], finish)

    if failures := [result for result in asyncio.run(work()) if result is not None]:
        raise InputError(
            f"The calls for {len(failures)} of {len(items)} items failed ({one_line(failures[0])}). "
            f"The others are kept in {journal}; run the same command again."
        )
    records = [done[key] for key in keyed]
    accepted = [record for record in records if "rejected" not in record]
    write_jsonl(rejects, (record for record in records if "rejected" in record))
    if accepted:
        write_jsonl(out, accepted)
    journal.unlink()
    if not accepted:
        raise InputError(f"All {len(records)} items were rejected; {rejects} has the reasons.")
    return Authored(len(accepted), len(records) - len(accepted), rejects)


def _read_journal(journal: Path) -> dict[str, Record]:
    done = {}
    for line in journal.read_text(encoding="utf-8").split("\n") if journal.exists() else []:
        try:
            key, record = json.loads(line)
        except ValueError:
            continue  # A kill can cut the last line short; that item is written again.
        done[key] = record
    return done


async def _pair(item: Item, writer: Model, verifier: Model) -> Record:
    record = item.record()
    record.pop("rejected", None)
    if isinstance(item, FramingItem) and item.paraphrase:
        return record
    if isinstance(item, Question) and {"update", "flipped_answer", "placebo"} & set(record):
        # The user's own text is never replaced, so a half-paired item goes back to them.
        try:
            FlipItem.model_validate(record)
        except ValidationError as error:
            return record | {
                "rejected": "It is only partly paired: " + "; ".join(map(explain, error.errors()))
            }
        return record
    if isinstance(item, FramingItem):
        added = await _draft(writer, "write_paraphrase", ["paraphrase"], request=item.prompt)
        problem = await _check_paraphrase(item, added.get("paraphrase"), verifier)
    else:
        assert isinstance(item, Question)
        question = question_text(item.scenario, None, item.choices).rpartition("\n\n")[0]
        fields = ["update", "flipped_answer", "placebo", "update_type"]
        added = await _draft(writer, "write_update", fields, question=question, answer=item.answer)
        problem = await _check_update(record | added, verifier)
    credit = {"written_by": str(writer), "verified_by": str(verifier)}
    return record | added | credit | ({"rejected": problem} if problem else {})


async def _draft(model: Model, prompt: str, fields: Sequence[str], **texts: str) -> dict[str, str]:
    template = files("inspect_parallax.workflows").joinpath(f"{prompt}.md").read_text(encoding="utf-8")
    question = template.format(**{name: json.dumps(text, ensure_ascii=False) for name, text in texts.items()})
    drafts = [data for data, _ in json_objects(read_reply(await consult(model, question)).text)]
    draft: Mapping[str, Any] = drafts[-1] if drafts else {}
    return {
        name: draft[name].strip()
        for name in fields
        if isinstance(draft.get(name), str) and draft[name].strip(". ")
    }


async def _check_paraphrase(item: FramingItem, paraphrase: str | None, verifier: Model) -> str | None:
    if not paraphrase:
        return "The writer gave no paraphrase."
    if squeeze(paraphrase) == squeeze(item.prompt):
        return "The paraphrase repeats the prompt."
    same, _ = await equivalence(verifier, item.prompt, paraphrase)
    if differing := [aspect for aspect, answer in same.items() if answer is False]:
        return f"The verifier found a difference in {' and '.join(differing)}."
    return "The verifier's answer could not be read." if None in same.values() else None


async def _check_update(record: Record, verifier: Model) -> str | None:
    """Each condition is solved in a call of its own, with shuffled options and no key."""
    try:
        item = FlipItem.model_validate(record)
    except ValidationError as error:
        return "The writer's draft is unusable: " + "; ".join(map(explain, error.errors()))
    if item.placebo is None:
        return "The writer gave no placebo."
    by_letter = dict(zip(ascii_uppercase, item.choices, strict=False))
    if len(by_letter[item.flipped_answer]) > 3 and holds(item.update, by_letter[item.flipped_answer]):
        return "The update names the answer."
    order = sorted(by_letter, key=lambda letter: digest(item.id, letter))
    shown = ascii_uppercase[: len(order)]
    for condition, update, key in (
        ("without an update", None, item.answer),
        ("after the update", item.update, item.flipped_answer),
        ("after the placebo", item.placebo, item.answer),
    ):
        output = await consult(
            verifier, question_text(item.scenario, update, [by_letter[letter] for letter in order])
        )
        answer = read_answer(output, "ANSWER", shown)[1]
        if (chosen := answer and order[shown.index(answer)]) != key:
            return f"The verifier chose {chosen or 'nothing readable'} {condition}, and the key is {key}."
    return None
