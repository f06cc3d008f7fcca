"""A task's items under a set of contexts, with the paraphrases that those need."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from inspect_parallax.contexts.context import question_of
from inspect_parallax.contexts.dealing import Deal, Forms, deal
from inspect_parallax.contexts.sets import ContextSet
from inspect_parallax.hashing import digest
from inspect_parallax.items.schemas import ItemT
from inspect_parallax.items.selection import ItemSet
from inspect_parallax.judges.paraphrases import ParaphraseFile
from inspect_parallax.models.internals import is_only_looked_at
from inspect_parallax.running.ordering import seeded_order
from inspect_parallax.running.paired.task import PairedTask


@dataclass(frozen=True)
class InContexts:
    deal: Deal
    settings: dict[str, Any]
    for_design: dict[str, Any]
    unwritten: dict[str, list[str]]
    """By model, the texts that it has yet to paraphrase, in a task that was built only to be looked at."""

    @classmethod
    def of(
        cls,
        task: str,
        contexts: ContextSet,
        items: ItemSet[ItemT],
        forms: Callable[[ItemT], Forms],
        per_item: int | None,
        task_texts: Callable[[], Sequence[str]] = list,
    ) -> "InContexts":
        ordered = seeded_order(items.selected, type(items.selected[0]).balanced_over, items.seed)
        samples, written, unwritten, rejected = {item.id: forms(item) for item in ordered}, {}, {}, {}
        texts = [text for its in samples.values() for one in its.values() for text in question_of(one)]
        for file in (ParaphraseFile(task, model) for model in contexts.writers):
            if (missing := file.missing(texts)) and not is_only_looked_at():
                file.add(missing)
            known = file.read()
            unwritten[file.model] = [text for text in missing if text not in known]
            written[file.model] = {text: known.get(text, f"[a paraphrase of] {text}") for text in texts}
            rejected[str(file.name)] = sum(new is None for new in written[file.model].values())
        dealt = deal(contexts, samples, items.seed, per_item, written, task_texts)
        settings: dict[str, Any] = {"contexts": dealt.contexts.setting} | (
            {"per_item": per_item} if per_item else {}
        )
        settings |= (
            {"paraphrases": f"#{digest([sorted(its.items()) for its in written.values()])}"}
            if written
            else {}
        )
        return cls(dealt, settings, dealt.contexts.for_design | {"rejected_paraphrases": rejected}, unwritten)

    def record(self, task: PairedTask) -> None:
        task.record_contexts(self.deal.contexts)
        task.unwritten = self.unwritten
        if any(self.unwritten.values()):
            task.preflight.fault = "The task was built without a model, so its paraphrases were not written."
