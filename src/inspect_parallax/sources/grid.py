"""Results for several models and contexts, as the observations that a run under contexts would give."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import pandas as pd

from inspect_parallax.contexts.sets import MAX_CONTEXTS, context_label
from inspect_parallax.design.columns import FIELD_PREFIX
from inspect_parallax.design.design import Contrast
from inspect_parallax.errors import InputError
from inspect_parallax.hashing import digest
from inspect_parallax.items.rows import field_name
from inspect_parallax.notes import Notes
from inspect_parallax.notes.on_sources import OnPairing
from inspect_parallax.sources.measuring import field_values, observations_of
from inspect_parallax.sources.observations import Setup, typed, variant
from inspect_parallax.sources.outcomes import Measure
from inspect_parallax.sources.positions import pair_by_content
from inspect_parallax.sources.records import CONDITION, ResultFile, as_label
from inspect_parallax.sources.scoring import Scoring
from inspect_parallax.sources.values import Scale

_LONGEST_NAME = 60


def name_contexts(files: Sequence[ResultFile], notes: Notes) -> None:
    """For one task's logs or runs: a context is whatever sets apart two of them that have the same model."""
    rivals = [(a, b) for a, b in combinations(files, 2) if (a.model, a.context) == (b.model, b.context)]
    varied = {name for pair in rivals for name in _differing(*pair)}
    settings = [{name: file.settings.get(name) for name in varied} for file in files]
    for file, own in zip(files, settings, strict=True):
        file.context = ", ".join(filter(None, [file.context, variant(own, settings)]))
    for a, b in (pair for pair in rivals if pair[0].context == pair[1].context):
        raise InputError(
            f"{a.location} and {b.location} both hold {a.model}, with nothing to tell them apart."
        )
    alike = (pair for pair in combinations(files, 2) if pair[0].context == pair[1].context)
    if others := sorted({name for pair in alike for name in _differing(*pair)} - {"epochs"}):
        notes.append(OnPairing.MODELS_DIFFER(task=files[0].task, settings=others))


def _differing(a: ResultFile, b: ResultFile) -> list[str]:
    return [name for name in a.settings | b.settings if a.settings.get(name) != b.settings.get(name)]


def check_inputs(files: Sequence[ResultFile], notes: Notes) -> None:
    """An id must be one question in all of a task's files. A table's contexts may each word it their way."""
    groups = defaultdict(list)
    for file in files:
        groups[file.context if file.is_table else ""].append(file)
    for first, *others in groups.values():
        known = {(r.id, part): text for r in first.records if r.epoch == 1 for part, text in r.inputs.items()}
        for file in others:
            pair_by_content(first, file, notes)
            for record in (record for record in file.records if record.epoch == 1):
                if any(
                    known.setdefault((record.id, part), text) != text for part, text in record.inputs.items()
                ):
                    raise InputError(
                        f"{file.file}, {record.place}: the id {record.id!r} has another input or target than "
                        f"it has for {first.model} {first.context}".rstrip()
                        + ". If they are the same items all the same, add --ignore-inputs."
                    )


def grid_observations(
    files: Sequence[ResultFile],
    measures: Sequence[Measure],
    scale: Scale,
    by: Sequence[str],
    cluster: str | None,
    baseline: str | None,
    notes: Notes,
) -> Iterator[pd.DataFrame]:
    """One task's, model by model. A cell that has no row was never planned, and is not missing."""
    names = _condition_names(files, baseline)
    fields = {name: _merged(files, name) for name in (*by, *filter(None, [cluster]))}
    for context, name in names.items():
        if re.search("=#[0-9a-f]+", context):
            logs = [file.file for file in files if file.context == context]
            notes.append(OnPairing.CONTEXT_IS(context=context, name=name, logs=logs))
    for model in dict.fromkeys(file.model for file in files):
        frames = {
            names[file.context]: observations_of(file, measures, scale, [], {})
            for file in files
            if file.model == model
        }
        setups = {name: Setup.model_validate_json(rows["setup"].iloc[0]) for name, rows in frames.items()}
        setup = _joined(setups, names, cluster)
        rows = pd.concat([frame.assign(condition=name) for name, frame in frames.items()], ignore_index=True)
        rows = rows.assign(**{FIELD_PREFIX + field_name(name): rows["item"].map(fields[name]) for name in by})
        if cluster:
            rows = in_clusters(rows.assign(form=rows["item"]), fields[cluster], by, cluster)
        marks = {"variant": "", "item_hash": 0, "design": digest(model), "setup": setup.model_dump_json()}
        yield typed(rows.assign(**marks))


def in_clusters(
    rows: pd.DataFrame, clusters: Mapping[str, str], by: Sequence[str], name: str
) -> pd.DataFrame:
    rows = rows.assign(item=[clusters.get(item, f"sample {item}") for item in rows["item"]])
    for field in by:
        if rows.groupby("item")[FIELD_PREFIX + field_name(field)].nunique().max() > 1:
            raise InputError(
                f"--by {field} would split clusters of {name}, which are the units. "
                "Use a field that a cluster's samples share, or another --cluster."
            )
    return rows


def _merged(files: Sequence[ResultFile], name: str) -> dict[str, str]:
    """Each id's value, in the spelling that came first."""
    everything = replace(files[0], records=[record for file in files for record in file.records])
    usual: dict[str, str] = {}
    return {
        item: usual.setdefault(as_label(text), text) for item, text in field_values(everything, name).items()
    }


def _condition_names(files: Sequence[ResultFile], baseline: str | None) -> dict[str, str]:
    """Each context with a name that a rule can use, and the baseline last."""
    contexts = list(dict.fromkeys(file.context for file in files))
    if len(contexts) > MAX_CONTEXTS:
        raise InputError(f"{files[0].file} has {len(contexts):,} contexts; the limit is {MAX_CONTEXTS}.")
    names: dict[str, str] = {}
    for number, context in enumerate(contexts, 1):
        name = re.sub(r"\W+", "_", context).strip("_") if context else CONDITION
        name = name if name.isidentifier() else f"context_{name}"
        # A long one is a prompt's own text, which may be private.
        is_unfit = len(context) > _LONGEST_NAME or not name.isidentifier() or name in names.values()
        names[context] = f"context_{number}" if is_unfit else name
    chosen = [context for context, name in names.items() if baseline in (context, name)]
    if baseline is not None and not chosen:
        raise InputError(f"--baseline {baseline} is none of the contexts: {', '.join(names.values())}.")
    return dict(sorted(names.items(), key=lambda entry: entry[0] in chosen))


def _joined(setups: Mapping[str, Setup], names: Mapping[str, str], cluster: str | None) -> Setup:
    """One model's setups, by condition, as one."""
    first, (*others, last) = next(iter(setups.values())), names.values()
    design = first.design.model_copy(
        update={
            "conditions": [*others, last],
            "contrasts": [
                Contrast(metric=m, a=name, b=last) for m in first.design.outcomes for name in others
            ],
            "labels": {name: _label(context, name) for context, name in names.items()},
            "question": "Does its score hold when the context changes?" * bool(others),
            "worst_leads": bool(others),
        }
    )
    settings = {
        n: v for n, v in first.settings.items() if all(s.settings.get(n) == v for s in setups.values())
    }
    settings |= {"epochs": max(one.settings.get("epochs", 1) for one in setups.values())}
    settings |= {"contexts": f"#{digest(list(names))}"} if others else {}
    changes = {
        "design": design,
        "settings": settings | ({"cluster": cluster} if cluster else {}),
        "logs": list(dict.fromkeys(log for one in setups.values() for log in one.logs)),
        "scoring": _scoring(setups),
        "unused_items": 0,
        "aggregates": {name: one.aggregates.get(CONDITION, {}) for name, one in setups.items()},
    }
    return first.model_copy(update=changes)


def _label(context: str, name: str) -> str:
    if not context:
        return "as it stands"
    if "=" in context and not re.search(r"\w \w", context):
        return f"with {context}"
    return context_label(context if len(context) <= _LONGEST_NAME else name)


def _scoring(setups: Mapping[str, Setup]) -> Scoring | None:
    scorings = {name: one.scoring for name, one in setups.items() if one.scoring}
    if not scorings:
        return None
    first, logged = next(iter(scorings.values())), defaultdict[str, dict[str, float]](dict)
    for name, one in scorings.items():
        if (one.metrics, one.reducers) != (first.metrics, first.reducers) or len(scorings) < len(setups):
            raise InputError(
                f"The logs of {first.task} differ in their metrics or reducers, so their figures are not "
                "comparable. Score them alike with `inspect score`."
            )
        for row, figures in one.logged.items():
            logged[row][name] = figures[CONDITION]
    unverified = sorted({view for one in scorings.values() for view in one.unverified})
    return first.model_copy(update={"unverified": unverified, "logged": dict(logged)})
