"""`parallax author`: unpaired items made into paired ones, each verified blind."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from inspect_ai.model import Model

from inspect_parallax.errors import InputError, one_line
from inspect_parallax.hashing import digest
from inspect_parallax.items.reader import ITEM_FORMAT
from inspect_parallax.items.schemas import Item
from inspect_parallax.judges.drafting import Authoring, Record
from inspect_parallax.models.calls import check_model, named_model
from inspect_parallax.models.concurrency import each
from inspect_parallax.output import refuse_overwrite, write_jsonl


@dataclass(frozen=True)
class Authored:
    accepted: int
    rejected: int
    rejects_path: Path


def author(
    how: Authoring, items: Sequence[Item], writer_name: str, verifier_name: str, out: Path
) -> Authored:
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
            done[key] = await _pair(how, keyed[key], writer, verifier) | {"format_version": ITEM_FORMAT}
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


async def _pair(how: Authoring, item: Item, writer: Model, verifier: Model) -> Record:
    record = item.record()
    record.pop("rejected", None)
    added, problem = await how.pair(item, writer, verifier)
    credit = {} if added is None else {"written_by": str(writer), "verified_by": str(verifier)}
    return record | (added or {}) | credit | ({"rejected": problem} if problem else {})
