"""Which tables each task gets."""

from inspect_parallax.analysis.results import Results
from inspect_parallax.design.benchmark import Benchmark, call
from inspect_parallax.reporting import noticing
from inspect_parallax.reporting.common_tables import breakdown, contrasts, judges, rates, swaps
from inspect_parallax.reporting.table import Table


def task_tables(results: Results) -> list[Table]:
    benchmark = results.benchmark
    shared = [
        make(results)
        for make in (rates, contrasts)
        if make.__name__ in (benchmark or Benchmark).shared_tables
    ]
    own: list[Table] = call(benchmark.tables if benchmark else None, results)
    own += [swaps(results), *noticing.tables(results)]
    fields = dict.fromkeys(name for r in results.runs for name in (*r.run.design.groups, *r.run.by))
    by_name: dict[str, Table] = {}
    for table in [*shared, *own, *judges(results), *(breakdown(results, name) for name in fields)]:
        by_name.setdefault(table.name, table)
    return [table for table in by_name.values() if table.rows]
