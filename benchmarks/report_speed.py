"""`parallax report` on 20,160 replies of three models: its time against `read_eval_log`, and the page's size.

Usage: python benchmarks/report_speed.py FOLDER. The logs are made there once, which takes minutes.
"""

import json
import shutil
import sys
from pathlib import Path

from inspect_ai.log import read_eval_log, write_eval_log
from instant import measure, run

from inspect_parallax.tasks.eval_framing import eval_framing

_READ = "for path in Path(log).glob('*.eval'): read_eval_log(str(path))"
# The report's time includes its imports, as a user's wait does.
_REPORT = "from inspect_parallax.api import report; report(log, Path(log + '-report'))"


def make_logs(folder: Path, model: str, items: int, epochs: int) -> None:
    """One run, and two copies of it under other names."""
    if not list(folder.glob("*.eval")):
        task = eval_framing("full", items=items, judges="rubric:instant/judge")
        run(task, str(folder), model, epochs=epochs, log_realtime=False)
    first = min(folder.glob("*.eval"))
    # Inspect takes quadratic time to write a whole log, so only the header is written again.
    for name in ("second", "third"):
        log = read_eval_log(first, header_only=True)
        log.eval.model, log.eval.eval_id, log.eval.task_id = f"instant/{name}", name, name
        write_eval_log(log, shutil.copy(first, folder / f"{name}.eval"), header_only=True)


def describe_page(logs: Path) -> None:
    out = Path(f"{logs}-report")
    print(f"  report.html: {(out / 'report.html').stat().st_size / 1e6:.1f} MB (target 10 MB)")
    print(" ", *json.loads((out / "report.json").read_text())["left_out"])


def main(folder: Path) -> None:
    make_logs(many := folder / "many", "model", items=160, epochs=7)
    (baseline, _), (seconds, memory) = measure(many, "", _READ), measure(many, "", _REPORT)
    print(f"read_eval_log: {baseline:.1f} s")
    print(f"parallax report: {seconds:.1f} s, {seconds / baseline:.2f}x (target 0.5x), {memory:.2f} GB")
    describe_page(many)

    make_logs(long := folder / "long", "wordy", items=50, epochs=1)
    measure(long, "", _REPORT)
    print("With replies of 18,000 characters that need escaping:")
    describe_page(long)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
