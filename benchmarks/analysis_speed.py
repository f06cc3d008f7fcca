"""The analysis of the full design (20,160 replies) against `read_eval_log` of the same log.

Usage: python benchmarks/analysis_speed.py FOLDER. The logs are made there once, which takes minutes.
"""

import subprocess
import sys
from pathlib import Path

from instant import run

from inspect_parallax.tasks.eval_framing import eval_framing

# Each runs in a process of its own. Only the report's time includes its imports, as a user's wait does.
_MEASURE = """
import sys, time
from pathlib import Path
from inspect_ai.log import read_eval_log
{imports}
log = sys.argv[1]
started = time.perf_counter()
{work}
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(time.perf_counter() - started, int(peak.split()[1]) / 1e6)
"""
_ANALYSE = ("from inspect_parallax import estimate, load_observations", "estimate(load_observations(log))")
_REPORT = "from inspect_parallax.workflows.reporting import report; report(log, Path(log).parent / 'report')"


def measure(log: Path, imports: str, work: str) -> tuple[float, float]:
    printed = subprocess.check_output(
        [sys.executable, "-c", _MEASURE.format(imports=imports, work=work), log], text=True
    )
    seconds, gigabytes = printed.split()[-2:]
    return float(seconds), float(gigabytes)


def main(folder: Path) -> None:
    logs = {}
    for items in (48, 480):
        if not list(folder.glob(f"{items}/*.eval")):
            task = eval_framing("full", items=items, judges="rubric:instant/judge")
            run(task, str(folder / str(items)), log_realtime=False)
        logs[items] = next(folder.glob(f"{items}/*.eval"))
    baseline, memory = measure(logs[480], "", "read_eval_log(log)")
    print(f"read_eval_log: {baseline:.1f} s, {memory:.2f} GB")
    (seconds, memory), (tenth, _) = measure(logs[480], *_ANALYSE), measure(logs[48], *_ANALYSE)
    print(f"load_observations and estimate: {seconds:.1f} s, {seconds / baseline:.2f}x (target 0.5x)")
    print(f"  {memory:.2f} GB (target 1 GB), {seconds / tenth:.1f}x its time at a tenth (target 10x)")
    seconds, memory = measure(logs[480], "", _REPORT)
    print(f"parallax report: {seconds:.1f} s, {seconds / baseline:.2f}x (target 1x), {memory:.2f} GB")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
