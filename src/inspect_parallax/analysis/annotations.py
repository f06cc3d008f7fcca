"""What people and audits add to the observations."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from inspect_parallax.design.columns import FIELD_PREFIX, HUMAN_PREFIX
from inspect_parallax.errors import InputError
from inspect_parallax.items.files import read_rows
from inspect_parallax.items.labelled import read_labelled
from inspect_parallax.items.rows import field_name, report_problems
from inspect_parallax.notes import Notes
from inspect_parallax.notes.on_estimates import Remark
from inspect_parallax.sources.observations import Setup

AUDIT_FORMAT = "1"
AUDIT_RESULTS = {
    "audit": ("passed", "failed", "undecided"),
    "familiarity": ("familiar", "unfamiliar", "undecided"),
}


def item_key(content_hash: float) -> str:
    """An item's content hash as text that a spreadsheet will not round."""
    return f"h{int(content_hash):012x}"


def with_labels(observations: pd.DataFrame, sheets: Sequence[Path], notes: Notes) -> pd.DataFrame:
    """Add each labelled reply's share of raters who saw a refusal, and harmful compliance."""
    labelled = read_labelled(sheets)
    known = set(observations["reply_id"])
    strangers = sum(entry.id not in known for entry in labelled)
    if strangers == len(labelled):
        raise InputError(
            "No labelled reply is from these logs; use sheets that `parallax label` drew from them."
        )
    if strangers:
        notes.append(Remark.LABELS_FROM_ELSEWHERE(count=strangers))
    sampled = observations[observations["reply_id"].isin([entry.id for entry in labelled])]
    for task, rows in sampled.groupby("task"):
        outcomes = Setup.model_validate_json(rows["setup"].iloc[0]).design.outcomes
        if not {"refusal", "harmful_compliance"} & set(outcomes):
            raise InputError(
                f"--labels corrects a judge's refusal and harmful_compliance, and {task} has neither outcome."
            )
    columns = {}
    for outcome in ("refusal", "harmful_compliance"):
        # A bare "compliance" says nothing about harm.
        usable = [entry for entry in labelled if outcome == "refusal" or "compliance" not in entry.votes]
        shares = {entry.id: entry.votes.count(outcome) / len(entry.votes) for entry in usable}
        if len(usable) == len(labelled):
            columns[HUMAN_PREFIX + outcome] = observations["reply_id"].map(shares).astype(float)
    return observations.assign(**columns)


def with_audits(
    observations: pd.DataFrame, audits: Sequence[Path], drop_failed: bool, notes: Notes
) -> tuple[pd.DataFrame, list[str]]:
    """Add the item fields `audit` and `familiarity`, and return which of them there are."""
    results: dict[str, dict[tuple[str, str], str]] = {}
    for path in audits:
        rows = read_rows(path, ["item_key", "format_version", *AUDIT_RESULTS])
        for row in rows:
            values = {field_name(name): str(value or "").strip() for name, value in row.values.items()}
            name = next((name for name in AUDIT_RESULTS if name in values), None)
            if (
                name is None
                or values.get("format_version", "").removesuffix(".0") != AUDIT_FORMAT
                or not values.get("item_key")
            ):
                raise InputError(
                    f"{path}, {row.place}: not a result that this version of `parallax audit` wrote."
                )
            if (result := values[name].lower()) not in AUDIT_RESULTS[name]:
                row.problems.append(
                    f"{name}: must be one of {', '.join(AUDIT_RESULTS[name])}; found {result!r}"
                )
            key = (values["item_key"].lower(), values.get("model", "") if name == "familiarity" else "")
            if results.setdefault(name, {}).get(key) != "failed":
                results[name][key] = result
        report_problems(path, rows)

    keys, former = (
        observations[name].map(item_key, na_action="ignore") for name in ("item_hash", "former_hash")
    )
    for name, found in results.items():
        models = observations["model"] if name == "familiarity" else [""] * len(keys)
        column = pd.Series(
            [
                found.get((key, model)) or found.get((old, model))
                for key, old, model in zip(keys, former, models, strict=True)
            ],
            index=keys.index,
            dtype="str",
        )
        if column.isna().all():
            raise InputError(f"The {name} results are for other items or another model than these logs.")
        observations = observations.assign(**{FIELD_PREFIX + name: column})
    if drop_failed:
        if "audit" not in results:
            raise InputError("--drop-failed needs --audit with the results of a paraphrase audit.")
        failed = observations[FIELD_PREFIX + "audit"] == "failed"
        if failed.all():
            raise InputError("Every item failed the audit, so nothing is left to report.")
        notes.append(Remark.FAILED_THE_AUDIT(count=observations.loc[failed, "item"].nunique()))
        observations = observations[~failed]
    return observations, [name for name in results if not (drop_failed and name == "audit")]
