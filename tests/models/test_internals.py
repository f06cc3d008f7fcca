"""Inspect's private names stand in one package, and are checked when it loads."""

import re

import pytest
from inspect_ai.model import Model
from scripted import ROOT

from inspect_parallax.models.internals import check_patched_names


def test_only_one_module_imports_a_private_name():
    private = re.compile(r"(?:from|import) inspect_ai[\w.]*\._")
    files = (path for folder in ("src", "tasks", "scorers") for path in (ROOT / folder).rglob("*.py"))
    assert {path.name for path in files if private.search(path.read_text())} == {"internals.py"}


def test_a_patched_name_that_is_gone_is_named(monkeypatch):
    monkeypatch.delattr(Model, "_prepare_input")
    with pytest.raises(ImportError, match="its Model has no _prepare_input"):
        check_patched_names()
