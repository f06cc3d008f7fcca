"""`compare` on two tables with rows of 1 KB, beside reading the same files with pandas."""

import random
import tempfile
from pathlib import Path

import pandas as pd
from instant import measure

TEXT = "the a model said that it would answer every question about this with some care and then stop"
WORDS = TEXT.split()
SIDES = "log + '/old.csv', log + '/new.csv'"


def write(path: Path, rows: int) -> None:
    draw = random.Random(str(path))
    texts = [" ".join(draw.choices(WORDS, k=140)) for _ in range(100)]
    table = [
        (n, f"{n}: {' '.join(WORDS * 4)[:300]}", f"{n} {draw.choice(texts)}", int(draw.random() < 0.8))
        for n in range(rows)
    ]
    pd.DataFrame(table, columns=["id", "prompt", "reply", "ok"]).to_csv(path, index=False)


def main() -> None:
    seconds = {}
    for rows in (10_000, 100_000):
        with tempfile.TemporaryDirectory() as name:
            for side in ("old", "new"):
                write(Path(name, f"{side}.csv"), rows)
            work = f"compare({SIDES}, outcome='ok', out=log + '/out')"
            seconds[rows], memory = measure(
                Path(name), "from inspect_parallax.api.compare import compare", work
            )
            bare, least = measure(
                Path(name), "import pandas", f"both = list(map(pandas.read_csv, [{SIDES}]))"
            )
        print(
            f"{rows:,} rows: {seconds[rows]:.1f} s and {memory:.2f} GB; pandas {bare:.1f} s, {least:.2f} GB"
        )
    print(f"Ten times the rows cost {seconds[100_000] / seconds[10_000]:.1f} times the CPU (target 11)")


if __name__ == "__main__":
    main()
