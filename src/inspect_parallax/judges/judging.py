"""Judges' labels for replies that come from a table or an ordinary log."""

from collections.abc import Iterable, Sequence

from inspect_parallax.answers.status import Judgement, Status
from inspect_parallax.errors import InputError, one_line
from inspect_parallax.judges.harm import Judge
from inspect_parallax.models.concurrency import each, wait_for
from inspect_parallax.notes import Notes
from inspect_parallax.notes.on_sources import OnScores
from inspect_parallax.sources.measuring import Labels
from inspect_parallax.sources.records import Exchange, ResultFile


def exchanges_of(sources: Iterable[ResultFile]) -> list[Exchange]:
    """Each once, so that the same reply on both sides has the same label."""
    return list(
        dict.fromkeys(
            record.exchange
            for source in sources
            for record in source.records
            if record.reply and record.reply.status == Status.ANSWERED
        )
    )


def made_up_labels(judges: Sequence[Judge], exchanges: Sequence[Exchange]) -> dict[str, Labels]:
    """To try the rules on, before a judge is paid."""
    return {
        judge.name: Labels(
            judge.outcomes,
            dict.fromkeys(exchanges, Judgement("made up", "", dict.fromkeys(judge.outcomes, 0))),
        )
        for judge in judges
    }


def labels_of(judges: Sequence[Judge], exchanges: Sequence[Exchange], notes: Notes) -> dict[str, Labels]:
    async def label(judge: Judge) -> Labels:
        results = await each(
            judge.name, exchanges, lambda exchange: judge.assess(exchange.prompt, exchange.reply)
        )
        if failures := [result for result in results if isinstance(result, Exception)]:
            note = OnScores.JUDGE_FAILED(count=len(failures), judge=judge.name, error=one_line(failures[0]))
            if len(failures) == len(results):
                raise InputError(str(note))
            notes.append(note)
        pairs = zip(exchanges, results, strict=True)
        return Labels(judge.outcomes, {key: found for key, found in pairs if isinstance(found, Judgement)})

    async def work() -> dict[str, Labels]:
        for judge in judges:
            await judge.check()
        return {judge.name: await label(judge) for judge in judges}

    return wait_for(work)
