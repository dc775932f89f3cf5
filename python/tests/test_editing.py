import pickle
import zipfile

import pytest
from support import OPEN_GATE, run_command, write_apk

import dexsmith

IS_OPEN = "Lcom/example/Gate;->isOpen()Z"
INVALID_CLASS = (
    ".class LBad;\n.super Ljava/lang/Object;\n.method static f()I\n.locals 1\nreturn v0\n.end method"
)


def get_returned_literal(method):
    return next(method.instructions()).literal


def test_save_writes_same_bytes_as_command(apk, tmp_path):
    (tmp_path / "open.smali").write_text(OPEN_GATE)
    run_command("patch", apk, tmp_path / "open.smali", "-o", tmp_path / "command.apk")
    for patch in [OPEN_GATE, OPEN_GATE.encode("utf-16"), tmp_path / "open.smali"]:
        app = dexsmith.open(apk)
        assert [change.target for change in app.patch(patch).changes] == [IS_OPEN]
        assert "v2" in app.save(tmp_path / "python.apk").signature.schemes
        assert (tmp_path / "python.apk").read_bytes() == (tmp_path / "command.apk").read_bytes()
        assert app.to_bytes() == (tmp_path / "command.apk").read_bytes()


def test_str_path_as_patch_raises_type_error(app, apk):
    with pytest.raises(TypeError, match="pass Path"):
        app.patch(str(apk))


def test_signing_options(apk, tmp_path):
    app = dexsmith.open(apk)
    assert app.save(tmp_path / "out.apk", sign=False).signature is None
    with pytest.raises(TypeError, match="only one"):
        app.to_bytes(sign=False, ks="release.p12")
    with pytest.raises(dexsmith.RefusedError, match=r"absent\.p12"):
        app.to_bytes(ks=tmp_path / "absent.p12", ks_pass="secret")


def test_selects_schemes_and_verifies_signatures(apk, tmp_path):
    app, output = dexsmith.open(apk), tmp_path / "out.apk"
    assert [finding.rule for finding in app.verify(signature=True)] == ["scheme-missing"]
    saved = app.save(output, v1_signing_enabled=True, v3_signing_enabled=False, v4_signing_enabled=True)
    assert saved.signature.schemes == ["v1", "v2", "v4"]
    signed = dexsmith.open(output)
    assert signed.verify(signature=True, v4_signature_file=tmp_path / "out.apk.idsig") == []
    assert [finding.rule for finding in signed.verify(signature=True, v4_signature_file=apk)] == [
        "malformed-signature"
    ]
    with pytest.raises(TypeError, match="require signature=True"):
        signed.verify(min_sdk_version=21)


def test_objects_keep_program_state_from_before_edit(app):
    before, classes = app.get_method(IS_OPEN), app.classes()
    app.patch(OPEN_GATE, ".remove class Lcom/example/ads/*;")
    assert (get_returned_literal(before), get_returned_literal(app.get_method(IS_OPEN))) == (0, 1)
    assert before != app.get_method(IS_OPEN)
    assert (len(list(app.classes())), len(list(classes))) == (1, 2)
    del app
    assert before.callers() == ["Lcom/example/Gate;->run()V"]


def test_syntax_error_has_location_and_leaves_app_unchanged(app, dex):
    with pytest.raises(dexsmith.SourceError) as raised:
        app.patch(OPEN_GATE, OPEN_GATE.replace(".return", ".retrun"))
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.file, error.line, error.column) == ("<patch>", 2, 5)
    assert ".retrun true" in str(error)
    assert app.to_bytes() == dex


def test_invalid_code_is_rejected_unless_verification_is_disabled(app):
    assert app.verify() == []
    with pytest.raises(dexsmith.VerifyError) as raised:
        app.patch(INVALID_CLASS)
    assert raised.value.line == 5
    app.patch(INVALID_CLASS, verify=False)
    assert [(finding.severity, finding.item, finding.address) for finding in app.verify()] == [
        ("error", "LBad;->f()I", 0)
    ]


def test_diff_patch_reproduces_changes(app, dex):
    new = dexsmith.open(dex)
    new.patch(OPEN_GATE)
    assert [(change.item, change.status) for change in app.diff(new)] == [(IS_OPEN, "changed")]
    app.patch(app.diff_patch(new))
    assert app.diff(new) == []


def test_manifest_reflects_edits(apk, app):
    assert app.manifest is None
    app = dexsmith.open(apk)
    assert (app.manifest.package, app.manifest.debuggable) == ("com.example", False)
    app.edit_manifest(debuggable=True, add_permissions=["android.permission.INTERNET"])
    assert (app.manifest.debuggable, app.manifest.permissions) == (True, ["android.permission.INTERNET"])
    assert 'debuggable="true"' in app.manifest_xml()


def test_changes_package(apk):
    app = dexsmith.open(apk)
    assert app.change_package("org.copy") == ["renamed package com.example to org.copy"]
    assert app.manifest.package == "org.copy"


def test_merge_splits_needs_one_base(apk):
    app = dexsmith.open(apk)
    assert dexsmith.merge_splits(app).dex_names == ["classes.dex"]
    with pytest.raises(dexsmith.Error, match="are both the base"):
        dexsmith.merge_splits(app, app)


def test_adds_and_removes_files(apk):
    app = dexsmith.open(apk)
    app.add_file("assets/kept", b"1")
    app.add_file("assets/gone", b"2")
    app.remove_file("assets/gone")
    app.save(apk, sign=False)
    assert sorted(zipfile.ZipFile(apk).namelist()) == ["AndroidManifest.xml", "assets/kept", "classes.dex"]


def test_resources_and_label_are_edited(apk, tmp_path):
    (tmp_path / "mod/res/values").mkdir(parents=True)
    (tmp_path / "mod/res/values/a.xml").write_text('<resources><string name="title">Old</string></resources>')
    app = dexsmith.open(apk)
    app.patch(tmp_path / "mod")
    assert "@string/title" in app.set_resource("string/title", "New")[0]
    assert app.set_resource("string/title", "New") == []
    assert app.edit_manifest(label="@string/title") == ['set the label to "@string/title"']


def test_save_checks_added_files(apk, tmp_path):
    app = dexsmith.open(apk)
    app.add_file("AndroidManifest.xml", b"not XML")
    with pytest.raises(dexsmith.VerifyError):
        app.save(tmp_path / "out.apk", sign=False)
    assert not (tmp_path / "out.apk").exists()
    with pytest.warns(dexsmith.DexWarning, match="rejects the manifest"):
        app.save(tmp_path / "out.apk", sign=False, verify=False)


def test_low_target_sdk_is_reported(dex, tmp_path):
    app = dexsmith.open(write_apk(tmp_path / "old.apk", dex, target_sdk=22))
    assert [finding.rule for finding in app.verify()] == ["target-sdk"]
    with pytest.warns(dexsmith.DexWarning, match="target SDK is 22"):
        app.to_bytes(sign=False)


def test_round_trips_through_smali_files(app, tmp_path):
    assert app.disassemble(tmp_path / "smali").classes == 2
    assert app.diff(dexsmith.assemble(tmp_path / "smali")) == []


def test_merge_reverses_extract(app):
    gate, ads = app.extract("com.example.Gate"), app.extract("com.example.ads.*")
    assert [cls.name for cls in gate.classes()] == ["com.example.Gate"]
    assert app.diff(dexsmith.merge(gate, ads)) == []


def test_renames_and_strips(app, tmp_path):
    (tmp_path / "mapping.txt").write_text("com.example.Door -> com.example.Gate:\n")
    with pytest.warns(dexsmith.DexWarning, match="is native"):
        app.rename(tmp_path / "mapping.txt")
    assert ".line 7" in app.get_class("com.example.Door").smali()
    app.strip()
    assert ".line" not in app.get_class("com.example.Door").smali()


def test_recoverable_header_error_warns(dex):
    with pytest.warns(dexsmith.DexWarning, match="header is malformed"):
        assert len(list(dexsmith.open(bytes(8) + dex[8:]).classes())) == 2


def test_interner_renumbers_every_pool(dex, app):
    old = dexsmith.DexFile(dex)
    interner = dexsmith.Interner(old)
    added = {
        "strings": (interner.add_string("!\ud800"), "!\ud800"),
        "types": (interner.add_type("La;"), "La;"),
        "protos": (interner.add_proto("(J)B"), "(J)B"),
        "fields": (interner.add_field("La;", "f", "I"), "La;->f:I"),
        "methods": (interner.add_method("La;", "m", "()V"), "La;->m()V"),
    }
    new = dexsmith.DexFile(dexsmith.build_dex(interner))
    for pool, (entry, text) in added.items():
        entries, old_to_new = getattr(new, pool)(), getattr(interner, f"{pool[:-1]}_map")()
        assert entries[entry.index] == text
        assert [entries[index] for index in old_to_new] == getattr(old, pool)()
    assert app.diff(dexsmith.open(bytes(new))) == []


def test_interned_index_reflects_later_additions():
    interner = dexsmith.Interner()
    late = interner.add_string("z")
    assert late.index == 0
    interner.add_string("a")
    assert late.index == 1
    with pytest.raises(dexsmith.Error, match="not a type"):
        interner.add_type("String")


def test_assemble_uses_api_level_and_errors_have_help():
    text = ".class La/A;\n.super Ljava/lang/Object;\n.method native isOpen()Z\n.end method"
    app = dexsmith.assemble(text, api=28)
    assert app.to_bytes()[4:7] == b"039"
    with pytest.raises(dexsmith.NotFoundError) as raised:
        app.patch(".patch method La/A;->isOpem()Z\n.return true\n.end patch")
    assert "isOpen" in raised.value.help
    with pytest.raises(dexsmith.RefusedError, match="nothing to assemble"):
        dexsmith.assemble()


def test_missing_class_fails_unless_allowed_or_on_classpath(apk, tmp_path):
    patch = (
        f".patch method {IS_OPEN}\n.at entry\ninvoke-static {{}}, Llib/Tool;->work()V\n.end at\n.end patch"
    )
    with pytest.raises(dexsmith.VerifyError, match="Llib/Tool;"):
        dexsmith.open(apk).patch(patch)
    with pytest.warns(dexsmith.DexWarning, match="Llib/Tool;"):
        report = dexsmith.open(apk).patch(patch, allow_missing=True)
    assert [warning.code for warning in report.warnings] == ["missing-class"]

    library = ".class public Llib/Tool;\n.super Ljava/lang/Object;\n"
    library += ".method public static native work()V\n.end method"
    dexsmith.assemble(library).save(tmp_path / "lib.dex")
    assert dexsmith.open(apk, classpath=[tmp_path / "lib.dex"]).patch(patch).warnings == []
