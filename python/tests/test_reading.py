import json
import pickle
import zipfile
from xml.etree import ElementTree

import pytest
from support import run_command

import dexsmith
from dexsmith.records import Annotation, Reference

GATE = "Lcom/example/Gate;"
IS_OPEN = f"{GATE}->isOpen()Z"
RUN = f"{GATE}->run()V"
LOG = "Landroid/util/Log;->d(Ljava/lang/String;Ljava/lang/String;)I"
UNUSUAL_STRING = "nul \0, lone \ud800, pair \U0001f600"


def test_opens_paths_and_bytes(apk, dex):
    for source in [apk, str(apk), apk / "classes.dex", apk.read_bytes(), bytearray(dex), memoryview(dex)]:
        names = sorted(item.name for item in dexsmith.open(source).classes())
        assert names == ["com.example.Gate", "com.example.ads.Banner"]


def test_class_exposes_header_and_members(app):
    gate = app.get_class("com.example.Gate")
    assert {gate} == {app.get_class(GATE), app.get_method(RUN).owner}
    assert (str(gate), repr(gate)) == (GATE, f"<Class {GATE}>")
    assert (gate.superclass, gate.interfaces) == ("Ljava/lang/Object;", ["Ljava/lang/Runnable;"])
    assert (gate.access, gate.access_flags, gate.source_file) == (["public", "final"], 0x11, "Gate.java")
    assert [item.name for item in gate.methods()] == ["isOpen", "pick", "pick", "run"]
    fields = [(item.name, item.type, item.value) for item in gate.fields()]
    assert fields == [("HOME", "Ljava/lang/String;", "https://example.com/home"), ("calls", "I", None)]


def test_selectors_filter_iterators(app):
    assert [item.name for item in app.classes("com.example.ads.*")] == ["com.example.ads.Banner"]
    assert [item.proto for item in app.methods("com.example.Gate.pick")] == [
        "(I)I",
        "(ILjava/lang/String;)[B",
    ]
    assert list(app.fields("*->calls")) == [app.get_field("com.example.Gate.calls")]
    assert list(app.methods("no.such.Class")) == []


def test_annotations_compare_by_value(app):
    [route] = app.get_class(GATE).annotations
    inner = Annotation(type="Lcom/example/Limit;", visibility=None, elements={"most": 3})
    elements = {
        "inner": inner,
        "kind": "Ljava/lang/String;",
        "paths": ["/a", "/b"],
        "ratio": 0.5,
        "sign": "x",
    }
    assert route == Annotation(type="Lcom/example/Route;", visibility="runtime", elements=elements)
    assert isinstance(route.elements["kind"], Reference)
    sets = app.get_method("com.example.Gate.pick(int, String)").parameter_annotations
    assert [[item.type for item in annotations] for annotations in sets] == [[], ["Lcom/example/NonNull;"]]


def test_instructions_have_resolved_operands(app):
    call, _, branch, store, load, log, end = app.get_method(RUN).instructions()
    assert (call.name, call.opcode, call.registers, call.reference) == ("invoke-static", 0x71, (), IS_OPEN)
    assert (branch.address, branch.target, branch.literal) == (4, end.address, None)
    assert (store.registers, str(store)) == ((0, 1), f"iput v0, p0, {GATE}->calls:I")
    assert (load.string, load.reference) == ("token at https://example.com/api?v=1", None)
    assert (log.reference, log.method.name) == (LOG, "run")


def test_instructions_expose_their_payloads(app):
    method = app.get_method("com.example.Gate.pick(int, String)")
    assert (method.parameters, method.return_type, method.registers) == (["I", "Ljava/lang/String;"], "[B", 3)
    _, switch, load, fill, *_ = method.instructions()
    assert (switch.cases, switch.data) == ({5: fill.address}, None)
    assert (fill.cases, fill.data) == (None, b"\1\2")
    assert load.string == UNUSUAL_STRING


def test_native_method_has_no_code(app):
    method = app.get_method("com.example.Gate.pick(int)")
    assert (method.registers, list(method.instructions())) == (None, [])


def test_strings_preserve_nul_and_surrogates(app):
    assert UNUSUAL_STRING in app.strings()
    assert len(app.find(string="lone \ud800")) == 1


def test_smali_matches_command_output(app, apk):
    for item in [*app.classes(), *app.fields(), *app.methods()]:
        assert item.smali() == run_command("show", apk, item)


def test_lists_callers_and_callees(app):
    assert app.get_method(IS_OPEN).callers() == app.callers("android.util.Log.d") == [RUN]
    assert app.get_method(RUN).callees() == app.callees(RUN) == [IS_OPEN, LOG]


def test_find_matches_command_output(app, apk):
    printed = map(json.loads, run_command("find", apk, "--string", "https", "--json").splitlines())
    matches = [(match.item, hit.text) for match in app.find(string="https") for hit in match.hits]
    assert matches == [(line["item"], line["text"]) for line in printed]
    assert len(matches) == 2


def test_find_requires_every_filter_to_match(app):
    [match] = app.find(string=["token", "api"], calls=app.get_method(IS_OPEN), hits=False)
    assert dict(match) == {"item": RUN, "kind": "code", "hits": []}
    assert pickle.loads(pickle.dumps(match)) == match
    assert app.find(string="token", number=5) == []
    with pytest.raises(TypeError, match="strnig"):
        app.find(strnig="token")


def test_graph_renders_svg_and_dot(app):
    graph = app.get_method(RUN).graph()
    assert [(edge.source, edge.target) for edge in graph.edges if edge.kind == "true"] == [(0, 2)]
    assert ElementTree.fromstring(graph._repr_svg_()).tag.endswith("svg")
    assert graph.to_dot() == app.graph(RUN).to_dot()


def test_failed_lookup_raises_descriptive_error(app):
    with pytest.raises(dexsmith.NotFoundError) as raised:
        app.get_method("com.example.Gate.isOpne")
    assert IS_OPEN in raised.value.help
    with pytest.raises(dexsmith.RefusedError, match="matches 2 methods"):
        app.get_method("com.example.Gate.pick")


def test_invalid_input_error_has_location(tmp_path, dex):
    with pytest.raises(FileNotFoundError) as missing:
        dexsmith.open(tmp_path / "absent.apk")
    assert (missing.value.errno, missing.value.filename) == (2, str(tmp_path / "absent.apk"))
    with pytest.raises(dexsmith.InputError, match="<bytes>"):
        dexsmith.open(b"neither a DEX nor an archive")
    with pytest.raises(dexsmith.InputError) as truncated:
        dexsmith.DexFile(dex[:200])
    assert truncated.value.offset is not None


@pytest.mark.filterwarnings("ignore::dexsmith.DexWarning")
def test_corrupted_dex_never_panics(dex):
    outcomes = set()
    for offset in range(0, len(dex), 3):
        try:
            app = dexsmith.open(dex[:offset] + bytes([dex[offset] ^ 0x9F]) + dex[offset + 1 :])
            items = [*app.classes(), *app.fields(), *app.methods()]
            items += [instruction for method in app.methods() for instruction in method.instructions()]
            for item in items:
                [repr(item), *(getattr(item, name) for name in dir(item))]
            outcomes.add("read")
        except dexsmith.Error:
            outcomes.add("rejected")
    assert outcomes == {"read", "rejected"}


def test_binary_xml_file_has_text_but_no_code(apk):
    with zipfile.ZipFile(apk) as archive:
        xml = dexsmith.open(archive.read("AndroidManifest.xml"))
    assert xml.manifest_xml() == dexsmith.open(apk).manifest_xml()
    with pytest.raises(dexsmith.InputError, match="binary XML"):
        xml.classes()
