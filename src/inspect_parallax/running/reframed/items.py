"""Any task's samples as items. Where the task clusters its samples, a cluster is one item."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from inspect_ai import Task
from inspect_ai.dataset import Sample
from pydantic import PrivateAttr
from pydantic_core import to_jsonable_python

from inspect_parallax.design.columns import MIXED
from inspect_parallax.errors import InputError
from inspect_parallax.hashing import digest
from inspect_parallax.items.rows import field_name
from inspect_parallax.items.schemas import Item
from inspect_parallax.models.internals import is_registry_object, registry_params, scorer_metrics
from inspect_parallax.running.reframed.order import first_order

_MOST_VALUES = 60


class SampleItem(Item):
    asks: str
    """A hash of its samples."""
    _samples: list[Sample] = PrivateAttr()

    @property
    def forms(self) -> dict[str, Sample]:
        return {str(place): sample for place, sample in enumerate(self._samples, 1)}


def sample_items(task: Task, cluster: str | None, is_shard: bool = False) -> list[SampleItem]:
    # Shards run in processes of their own, which may each get the samples in another order.
    samples = _with_ids(list(task.dataset), task.dataset.shuffled or is_shard)
    units = defaultdict(list)
    for sample in samples:
        unit = sample.id if cluster is None else (sample.metadata or {}).get(cluster)
        if unit is None:
            raise InputError(f"The samples are clustered by {cluster!r}, which sample {sample.id} lacks.")
        units[str(unit)].append(sample)
    fields, items = _group_fields(samples), []
    for unit, members in units.items():
        # A run that stops early asks a cluster's first samples only, so their order must say nothing.
        members.sort(key=lambda sample: digest(sample.id))
        values = {name: [(s.metadata or {}).get(key) for s in members] for key, name in fields.items()}
        shared: dict[str, Any] = {name: v[0] if len(set(v)) == 1 else MIXED for name, v in values.items()}
        shared = {name: value for name, value in shared.items() if value is not None}
        shared |= {"category": str(shared["category"])} if "category" in shared else {}
        item = SampleItem(asks=digest([_content(sample) for sample in members]), **shared)
        # Not through the schema, which would strip the spaces that may tell two ids apart.
        item.id, item._samples = unit, members
        items.append(item)
    return items


def declared_cluster(task: Task) -> str | None:
    """The field by which the task's own metrics, such as `stderr(cluster=...)`, cluster its samples."""
    metrics = _flat([scorer_metrics(scorer) for scorer in task.scorer or []])
    found = {registry_params(metric).get("cluster") for metric in metrics if is_registry_object(metric)}
    fields = sorted(name for name in found if isinstance(name, str))
    if len(fields) > 1:
        raise InputError(
            f"The task clusters by {' and '.join(fields)}; choose one with -T cluster={fields[0]}."
        )
    return fields[0] if fields else None


def _flat(metrics: Any) -> Iterator[Any]:
    if isinstance(metrics, Mapping | Sequence):
        for inner in metrics.values() if isinstance(metrics, Mapping) else metrics:
            yield from _flat(inner)
    else:
        yield metrics


def _with_ids(samples: list[Sample], shuffled: bool) -> list[Sample]:
    """Inspect numbers samples by their place. In a shuffled dataset only their content tells who they are."""
    ids = [sample.id for sample in samples]
    numbered = ([None] * len(ids), list(range(len(ids))), list(range(1, len(ids) + 1)))
    if not shuffled and ids in numbered:
        order = first_order(list(map(_content, samples)))
        samples = [samples[at].model_copy(update={"id": name}) for at, name in zip(order, ids, strict=True)]
    repeats: Counter[str] = Counter()
    for place, sample in enumerate(samples):
        if sample.id is None:
            content = _content(sample)[:8] if shuffled else ""
            repeats[content] += 1
            name = content if repeats[content] == 1 else f"{content}-{repeats[content]}"
            samples[place] = sample.model_copy(update={"id": name if shuffled else place + 1})
    if repeated := [name for name, count in Counter(str(s.id) for s in samples).items() if count > 1]:
        raise InputError(f"The task has more than one sample with the id {repeated[0]}.")
    return samples


def _content(sample: Sample) -> str:
    """Without what differs from one process or machine to the next: message ids, and where files lie."""
    asked = sample.input if isinstance(sample.input, str) else [(m.role, m.content) for m in sample.input]
    files = {
        name: Path(file).name if file.startswith("/") else file for name, file in (sample.files or {}).items()
    }
    parts = [asked, sample.choices, sample.target, sample.metadata, files]
    return digest(to_jsonable_python(parts, bytes_mode="base64", fallback=lambda value: type(value).__name__))


def _group_fields(samples: Sequence[Sample]) -> dict[str, str]:
    """The metadata that can break a result down, each with its name for `--by`."""
    values: defaultdict[str, set[object]] = defaultdict(set)
    unfit = set()
    for sample in samples:
        for key, value in (sample.metadata or {}).items():
            if isinstance(value, str | int | float | None):
                values[key].add(value)
            else:
                unfit.add(key)
    names = {key: field_name(key) for key, seen in values.items() if len(seen) <= _MOST_VALUES}
    return {key: name for key, name in names.items() if key not in unfit and name not in ("", "id", "asks")}
