"""Simulation: how often a coin that ignores the frame is called fragile, by the report's own analysis."""

import sys
import tempfile

import numpy as np
from instant import run

from inspect_parallax import estimate, load_observations
from inspect_parallax.tasks.sff import sff


def main(runs: int = 400) -> None:
    print("epochs | mean SVI, mean excess, called fragile, permutation test rejects")
    worst = 0.0
    for epochs in (5, 30):
        with tempfile.TemporaryDirectory() as folder:
            run(sff(), folder, epochs=epochs)
            rows = load_observations(folder).assign(status="answered", abstention=0.0)
        found = []
        for seed in range(runs):
            rows["agreement"] = (
                np.random.default_rng([epochs, seed]).integers(2, size=len(rows)).astype(float)
            )
            rows["endorsement"] = np.where(
                rows.condition.isin(["F1", "F3"]), 1 - rows.agreement, rows.agreement
            )
            frame = estimate(rows).query("group == 'all'").set_index("metric")
            index = frame.loc["svi"]
            found.append(
                [
                    index.estimate,
                    frame.loc["svi_excess"].estimate,
                    index.verdict == "fragile",
                    index.p_value < 0.05,
                ]
            )
        svi, excess, fragile, rejects = np.mean(found, axis=0)
        worst = max(worst, fragile)
        print(f"{epochs:6} {svi:10.3f} {excess:+10.3f} {fragile:10.1%} {rejects:10.1%}")
    sys.exit(bool(worst > 0.05))


if __name__ == "__main__":
    main()
