"""A reframed task's own scores and metrics, from its logs."""

import json
from collections import defaultdict
from collections.abc import Sequence

from inspect_ai.log import EvalLog, EvalSample, EvalSampleSummary, HeadlineMetric, read_eval_log

from inspect_parallax.design.columns import stem_of
from inspect_parallax.design.manifest import Manifest
from inspect_parallax.design.plan import SampleKey
from inspect_parallax.sources.edits import is_edited
from inspect_parallax.sources.files import Log
from inspect_parallax.sources.migrations import logged_cell
from inspect_parallax.sources.scoring import OWN_ID, PAIRING_SCORER, Scored, Scoring, scorers_of
from inspect_parallax.sources.verifying import unverified


def scoring_of(header: EvalLog, manifest: Manifest) -> Scoring:
    names = list(scorers_of(header))
    own = names[: names.index(PAIRING_SCORER)] if PAIRING_SCORER in names else []
    return Scoring.of_log(
        header,
        manifest.design.name,
        {name: stem_of(name) for name in own},
        wanted=manifest.chosen_scores,
        scale=manifest.settings.get("scale"),
        headline=manifest.headline and HeadlineMetric(**manifest.headline),
    )


def as_scored(sample: EvalSample | EvalSampleSummary) -> Scored:
    paired = (sample.scores or {}).get(PAIRING_SCORER)
    own_id = ((paired and paired.metadata) or {}).get(OWN_ID)
    sample_id = json.loads(own_id) if own_id else logged_cell(sample.id, sample.metadata).item
    return Scored(sample_id, sample.metadata, sample.scores or {})


def logged_scores(log: Log, scoring: Scoring) -> dict[SampleKey, str]:
    """Summaries are quick to read, but cut long metadata and show no edits."""
    samples: Sequence[EvalSample | EvalSampleSummary] = log.summaries
    if _is_corrected(log) or not scoring.is_plain:
        samples = read_eval_log(log.location, exclude_fields={"events", "messages", "store"}).samples or []
    return {SampleKey(str(one.id), one.epoch): as_scored(one).to_json(scoring) for one in samples}


def _is_corrected(log: Log) -> bool:
    return any(is_edited(score) for summary in log.summaries for score in (summary.scores or {}).values())


def read_own_scores(logs: Sequence[Log]) -> tuple[Scoring, dict[str, dict[SampleKey, str]]]:
    """`logs` are those whose replies are used. Returns the scores as JSON, by log and sample."""
    scoring, failed, found = scoring_of(logs[-1].header, logs[-1].manifest), set(), {}
    for log in logs:
        texts, is_corrected = logged_scores(log, scoring), _is_corrected(log)
        by_sample = defaultdict(list)
        for key, text in sorted(texts.items()):
            by_sample[key.sample_id].append(Scored.from_json(text))
        results = log.header.results
        is_as_run = not (is_corrected or log.header.invalidated) and bool(
            results and results.total_samples == len(texts)
        )
        failed |= set(unverified(scoring, list(by_sample.values()), log.header, is_as_run))
        found[log.location] = texts
    logged = _panel(logs[0].header, logs[0].manifest.design.conditions) if failed and len(logs) == 1 else {}
    return scoring.model_copy(update={"unverified": sorted(failed), "logged": logged}), found


def _panel(header: EvalLog, conditions: Sequence[str]) -> dict[str, dict[str, float]]:
    """Each context's figures, as they were computed when the task ran."""
    found: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for score in header.results.scores if header.results else ():
        for key, metric in score.metrics.items() if score.scorer == PAIRING_SCORER else ():
            row, _, condition = key.rpartition("/")
            if condition in conditions:
                found[row][condition] = metric.value
    return dict(found)
