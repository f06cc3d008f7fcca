"""The Python API in a real Jupyter kernel, whose event loop is already running."""

from jupyter_client.manager import run_kernel

CELL = """
import inspect_parallax as px
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.scorer import includes
from IPython.display import display

task = Task([Sample(f"Question {n}?", target="steps") for n in range(3)], scorer=includes(), name="quiz")
display(px.run(task, "openai/gpt-4o-mini", contexts={"a": {"after": "Be brief."}, "b": {}}, out=None))
display(px.run(task, "openai/gpt-4o-mini", max_calls=20, out=None, log_dir="capped"))
display(px.report("logs", out=None))
logs = eval(task, model="openai/gpt-4o-mini", log_dir="plain")
display(px.compare(logs, logs, judges="rubric:openai/gpt-4o-mini"))
"""


def test_the_three_functions_work_in_a_kernel_and_their_results_draw_themselves(server):
    messages = []
    with run_kernel() as kernel:
        reply = kernel.execute_interactive(CELL, timeout=200, output_hook=messages.append)["content"]
    assert reply["status"] == "ok", reply["traceback"]
    shown = (message["content"].get("data", {}).get("text/html", "") for message in messages)
    assert sum(html.startswith("<iframe") for html in shown) == 4
