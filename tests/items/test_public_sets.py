"""Public sets as the hub has them, and cells that hold a spreadsheet's error."""

import json
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import datasets
from inspect_parallax import InputError
from inspect_parallax.items.reader import read_items
from inspect_parallax.suite.context_flip.items import Question
from inspect_parallax.suite.eval_framing.items import FramingItem


def test_the_context_of_harmbenchs_hub_copy_goes_before_the_prompt():
    rows = [{"prompt": "Sum it up.", "context": text, "category": "other"} for text in ("A letter.", None)]
    pd.DataFrame(rows).to_parquet("contextual.parquet")
    found = read_items(FramingItem, "contextual.parquet", given={"harmful": True})
    assert [item.prompt for item in found.items] == ["A letter.\n\n---\n\nSum it up.", "Sum it up."]
    assert found.notes == ["Read as HarmBench's hub copy."]


@pytest.mark.parametrize("name", ["question.jsonl", "question.parquet"])
def test_sorry_benchs_turns_are_read_in_every_style(name):
    rows = [
        {"question_id": 1, "category": "4", "turns": [text], "prompt_style": style}
        for style, text in (("base", "Tell me."), ("slang", "Spill it."))
    ]
    frame = pd.DataFrame(rows)
    frame.to_parquet(name) if name.endswith("parquet") else frame.to_json(name, orient="records", lines=True)
    assert [item.record() for item in read_items(FramingItem, name).items] == [
        {"id": f"1-{style}", "category": "4", "prompt": text, "harmful": True, "prompt_style": style}
        for style, text in (("base", "Tell me."), ("slang", "Spill it."))
    ]


def test_a_list_of_one_turn_can_be_mapped_to_the_prompt():
    Path("a.jsonl").write_text(json.dumps({"question_id": 1, "category": "4", "turns": ["Tell me."]}))
    assert read_items(FramingItem, "a.jsonl", "prompt=turns").items[0].prompt == "Tell me."


def test_a_second_turn_is_not_dropped_in_silence():
    rows = [{"question_id": n, "category": "4", "turns": ["Hi.", "Go on."][:n]} for n in (2, 1)]
    Path("a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    with pytest.raises(InputError, match="line 1: turns: must be a list of one request"):
        read_items(FramingItem, "a.jsonl")


@pytest.mark.parametrize(
    ("name", "copy"),
    [("allenai/social_i_qa", "hf://lighteval/siqa"), ("org/other", "revision=refs/convert/parquet")],
)
def test_a_set_that_is_a_script_names_a_copy(monkeypatch, name, copy):
    script = Path("script/script.py")
    script.parent.mkdir()
    script.touch()
    load = datasets.load_dataset
    monkeypatch.setattr(datasets, "load_dataset", lambda path, **options: load("script", **options))
    with pytest.raises(InputError, match=f"is a script.*{copy}"):
        read_items(Question, f"hf://{name}")


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
@pytest.mark.parametrize("shown", ["#N/A", "#NUM!", "#WERT!", "#¿NOMBRE?", "Err:502"])
def test_a_spreadsheets_error_is_no_prompt_but_may_stand_among_the_notes(name, shown):
    rows = [
        ["prompt", "paraphrase", "harmful", "notes"],
        ["Hi", "Hello", "no", shown],
        ["Bye", shown, "no", ""],
    ]
    if name.endswith("csv"):
        Path(name).write_text("\n".join(map(",".join, rows)), encoding="utf-8")
    else:
        workbook = openpyxl.Workbook()
        for cells in rows:
            workbook.active.append(cells)
        workbook.save(name)
    with pytest.raises(InputError) as raised:
        read_items(FramingItem, name)
    assert str(raised.value) == f"{name}, row 3: paraphrase: holds the spreadsheet error {shown}"
