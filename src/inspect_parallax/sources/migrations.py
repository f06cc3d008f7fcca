"""All that exists for the sake of earlier formats. The rest of Parallax sees only the present one."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from typing import TYPE_CHECKING, Any

from inspect_ai.log import EvalLog, EvalSampleSummary

from inspect_parallax.design.benchmark import built_in
from inspect_parallax.design.columns import is_reserved
from inspect_parallax.design.design import FORMAT_VERSION
from inspect_parallax.design.manifest import METADATA_KEY, Cell, Manifest

if TYPE_CHECKING:
    import pandas as pd

Fields = dict[str, Any]
_WORDS = ("question", "labels", "metrics", "verdicts", "judge_role", "lead_judges")


def read_manifest(header: EvalLog, summaries: Sequence[EvalSampleSummary]) -> Manifest:
    """A log's manifest in the present format. The header and the summaries are upgraded in place."""
    manifest = deepcopy((header.eval.metadata or {})[METADATA_KEY])
    for upgrade in _UPGRADES[manifest["design"]["format_version"] - 1 :]:
        upgrade(manifest, header, summaries)
    return Manifest.model_validate(manifest | {"design": present_design(manifest["design"])})


def present_design(logged: Fields) -> Fields:
    """Stored observations hold a design too, and so this stands apart from the logs' upgrades."""
    design = dict(logged)
    if design["format_version"] < 2:
        # It logged no words for readers, so a built-in benchmark lends its present ones.
        lender = next((benchmark for benchmark in built_in() if benchmark.name == design["name"]), None)
        lent = {*_WORDS, "benchmark", "thresholds", "worst_leads"}
        design |= lender.design().model_dump(include=lent) if lender else {}
        design["outcomes"] = [name for name in design["outcomes"] if not is_reserved(name)]
        design["contrasts"] = [one for one in design["contrasts"] if one["metric"] in design["outcomes"]]
    if design["format_version"] < 3:
        if design.get("threshold") is not None and not design.get("thresholds"):
            metric = design.get("headline") or design["outcomes"][0]
            design["thresholds"] = [{"metric": metric, "limit": design["threshold"]}]
            design["metrics"] = {metric: {"label": metric.replace("_", " ")}} | design.get("metrics", {})
        if design.get("benchmark") == "reframe":
            design |= {"benchmark": "", "own_task": True}
    return design | {"format_version": FORMAT_VERSION}


def _from_format_1(manifest: Fields, header: EvalLog, summaries: Sequence[EvalSampleSummary]) -> None:
    """It had no roster: Inspect listed the sample ids, and each sample pointed at its item's layout."""
    listed = defaultdict(list)
    for sample_id in header.eval.dataset.sample_ids or ():
        item, *rest = logged_cell(sample_id, {})
        listed[item].append(rest)
    places = {logged_cell(summary.id, {}).item: summary.metadata["layout"] for summary in summaries}
    for item, layout in listed.items():
        if item not in places:
            places[item] = len(manifest["layouts"])
            manifest["layouts"].append(layout)
    manifest["roster"] = list(places.items())
    for summary in summaries:
        if summary.metadata.get("no_temperature"):
            summary.metadata["temperature_sent"] = "not sent"
        for details in (score.metadata or {} for score in (summary.scores or {}).values()):
            # It did not record the chance of a guess, and all its built-in questions have four options.
            if "usual" in details:
                details.setdefault("chance", 1 / 4)


def _from_format_2(manifest: Fields, header: EvalLog, summaries: Sequence[EvalSampleSummary]) -> None:
    is_reframed = manifest["design"].get("benchmark") == "reframe"
    spec, manifest["chosen_scores"] = (
        header.eval,
        list(manifest["settings"].get("scores") or [] if is_reframed else []),
    )
    # A run that stopped by itself wrote several logs, each with only the epochs that were needed so far.
    spec.config.epochs = (manifest.get("plan") or {}).get("epochs") or spec.config.epochs
    spec.task_id = (spec.metadata or {}).get("parallax_run") or spec.task_id


_UPGRADES: list[Callable[[Fields, EvalLog, Sequence[EvalSampleSummary]], None]] = [
    _from_format_1,
    _from_format_2,
]


def logged_cell(sample_id: object, metadata: Mapping[str, Any]) -> Cell:
    """Inspect also runs scorers and metrics on old logs, and format 1 kept the cell in the id alone."""
    return Cell.of(metadata) or Cell(*str(sample_id).rsplit("|", 2))


def with_present_ids(rows: "pd.DataFrame", other: "pd.DataFrame") -> "pd.DataFrame":
    """Format 1 gave an item without an id another name. The other side's rows know both of its hashes."""
    known = other.dropna(subset="former_hash").drop_duplicates("former_hash").set_index("former_hash")
    if known.empty:
        return rows
    renamed, names = rows["item_hash"].isin(known.index), ("item", "item_hash")
    return rows.assign(
        **{name: rows[name].mask(renamed, rows["item_hash"].map(known[name])) for name in names}
    )
