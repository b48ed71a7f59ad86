"""The scripts in benchmarks/ take too long to run here, but what they use must exist."""

import ast
import os
import runpy
from types import ModuleType
from unittest import mock

import pytest
from helpers import ROOT

SCRIPTS = sorted((ROOT / "benchmarks").glob("*.py"))
assert SCRIPTS


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_a_benchmark_imports_and_names_only_what_its_modules_have(script):
    with mock.patch.dict(os.environ):
        names = runpy.run_path(str(script))
    for node in ast.walk(ast.parse(script.read_text(encoding="utf-8"))):
        match node:
            case ast.Attribute(ast.Name(name), attribute):
                module = names.get(name)
                if isinstance(module, ModuleType) and module.__name__.startswith("pacgym"):
                    assert hasattr(module, attribute), f"line {node.lineno}"
