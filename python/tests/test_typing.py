"""Checks the type stubs and the annotations of records against the module."""

import inspect
import subprocess
import sys
from pathlib import Path

from support import OPEN_GATE

import dexsmith
from dexsmith import records


def test_stubs_match_module(tmp_path):
    config = Path(__file__).parents[2] / "pyproject.toml"
    stubtest = [sys.executable, "-m", "mypy.stubtest", "--mypy-config-file", config, "dexsmith._native"]
    process = subprocess.run(stubtest, cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout


def test_public_items_have_docstrings():
    for name in dexsmith.__all__:
        item = getattr(dexsmith, name)
        members = vars(item).items() if inspect.isclass(item) else []
        assert item.__doc__, name
        assert [key for key, member in members if not key.startswith("_") and not member.__doc__] == []


def test_records_have_declared_fields(apk, tmp_path):
    app = dexsmith.open(apk)
    graph = app.graph("com.example.Gate.run")
    pending = [app.patch(OPEN_GATE), app.save(tmp_path / "out.apk"), app.disassemble(tmp_path / "smali")]
    signed = dexsmith.open(tmp_path / "out.apk")
    pending += [signed.info(), signed.manifest, signed.find(string="token"), signed.diff(dexsmith.open(apk))]
    pending += [graph.blocks, graph.edges, app.get_class("com.example.Gate").annotations]
    pending += dexsmith.assemble(".class LLoop;\n.super LLoop;", verify=False).verify()
    shop = dexsmith.open(Path(__file__).parents[2] / "crates/resources/tests/fixture/app.apk")
    pending += [shop.show_resources("@string/sign_in"), shop.list_resources(), shop.list_files()]
    pending.append(shop.decode(tmp_path / "tree"))
    seen = set()
    while pending:
        value = pending.pop()
        if isinstance(value, records.Record):
            assert set(value) == set(inspect.get_annotations(type(value))), type(value)
            seen.add(type(value))
            pending += dict(value).values()
        elif isinstance(value, list):
            pending += value
    assert set(records.Record.__subclasses__()) - seen == {records.Move, records.Report, records.Scanned}
