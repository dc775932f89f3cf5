//! `App::edit`, compared with the patches that make the same changes.

use std::assert_matches;

use dexsmith::dex::{AccessFlags, Instruction, Opcode};
use dexsmith::{
    AccessEdit, App, DiagnosticCode, EditOptions, Editor, ErrorKind, Patch, Result, Rule, Selector,
};

const PROGRAM: &str = r#"
.class public Lapp/Gate;
.super Ljava/lang/Object;
.field private count:I
.field static unused:J
.method private isOpen()Z
    .locals 1
    const/4 v0, 0x0
    return v0
.end method
.method public check(I)Ljava/lang/String;
    .locals 1
    invoke-direct {p0}, Lapp/Gate;->isOpen()Z
    if-eqz p1, :closed
    const-string v0, "open"
    return-object v0
    :closed
    const-string v0, "closed"
    return-object v0
.end method
.method static native unused()V
.end method

.class Lapp/Ads;
.super Ljava/lang/Object;
"#;

fn assemble(smali: &str) -> App {
    App::from_patch(&Patch::parse("app.smali", smali).unwrap(), &EditOptions::default()).unwrap().0
}

fn select(text: &str) -> Selector {
    text.parse().unwrap()
}

/// Asserts that `edit` and `patch` produce the same bytes from [`PROGRAM`].
#[track_caller]
fn assert_equals_patch(patch: &str, edit: impl FnOnce(&mut Editor<'_, '_>) -> Result<()>) {
    let (mut patched, mut edited) = (assemble(PROGRAM), assemble(PROGRAM));
    let patch_report = patched.patch(patch).unwrap();
    let edit_report = edited.edit(&EditOptions::default(), edit).unwrap();
    assert_eq!(edited.to_bytes().unwrap(), patched.to_bytes().unwrap());
    assert_eq!(edit_report.changes.len(), patch_report.changes.len());
}

#[test]
fn return_constant_equals_return_action() {
    assert_equals_patch(".patch method app.Gate.isOpen\n.return true\n.end patch", |editor| {
        editor.return_constant(&select("app.Gate.isOpen"), true)
    });
    assert_equals_patch(".patch method app.Gate.check\n.return \"yes\"\n.end patch", |editor| {
        editor.return_constant(&select("app.Gate.check"), "yes")
    });
}

#[test]
fn access_changes_equal_access_actions() {
    let patch = ".patch method app.Gate.isOpen\n.access public\n.end patch
        .patch field app.Gate.count\n.access public\n.end patch
        .patch class app.Ads\n.access public\n.end patch";
    assert_equals_patch(patch, |editor| {
        let public = AccessEdit { add: AccessFlags::PUBLIC, ..AccessEdit::default() };
        editor.change_method_access(&select("app.Gate.isOpen"), public)?;
        editor.change_field_access(&select("app.Gate.count"), public)?;
        editor.change_class_access(&select("app.Ads"), public)
    });
}

#[test]
fn removals_equal_remove_directives() {
    let patch = ".remove class app.Ads\n.patch class app.Gate\n.remove field unused\n.remove method unused\n.end patch";
    assert_equals_patch(patch, |editor| {
        editor.remove_classes(&select("app.Ads"))?;
        editor.remove_fields(&select("app.Gate.unused"))?;
        editor.remove_methods(&select("app.Gate.unused"))
    });
}

#[test]
fn additions_equal_assembled_members() {
    let helper = ".class Lapp/Helper;\n.super Ljava/lang/Object;\n";
    let patch = helper.to_owned()
        + ".patch class app.Ads\n.field static total:J
        .method static add(J)V\n.registers 4
        sget-wide v0, Lapp/Ads;->total:J\nadd-long/2addr v0, p0\nsput-wide v0, Lapp/Ads;->total:J\nreturn-void
        .end method\n.end patch";
    assert_equals_patch(&patch, |editor| {
        editor.add_classes("helper.dex", assemble(helper).to_bytes()?)?;
        editor.add_field(&select("app.Ads"), "total", "J", AccessFlags::STATIC)?;
        editor.add_method(&select("app.Ads"), "add", "(J)V", AccessFlags::STATIC, |code| {
            let (sum, total) = (code.add_registers(2)?, code.add_field("Lapp/Ads;", "total", "J")?);
            code.append([
                Instruction::new(Opcode::SGET_WIDE, &[sum]).with_index(total),
                Instruction::new(Opcode::ADD_LONG_2ADDR, &[sum, code.parameter_register(0)]),
                Instruction::new(Opcode::SPUT_WIDE, &[sum]).with_index(total),
                Instruction::new(Opcode::RETURN_VOID, &[]),
            ]);
            Ok(())
        })
    });
}

#[test]
fn inserted_instructions_keep_branch_targets_and_parameters() {
    let mut app = assemble(PROGRAM);
    let insert_logging = |editor: &mut Editor<'_, '_>| {
        editor.edit_code(&select("app.Gate"), |code| {
            for (index, instruction) in code.instructions().into_iter().rev() {
                if code.referenced_string(index).is_some_and(|text| text == "closed") {
                    let log = code.add_method("Lapp/Log;", "write", "(Ljava/lang/String;)V")?;
                    code.add_registers(1)?;
                    code.insert(
                        index + 1,
                        [Instruction::new(Opcode::INVOKE_STATIC, &instruction.registers[..1])
                            .with_index(log)],
                    );
                }
            }
            Ok(())
        })
    };
    let report = app.edit(&EditOptions::default(), insert_logging).unwrap();
    assert_matches!(&report.changes[..], [change] if change.target.to_string() == "Lapp/Gate;->check(I)Ljava/lang/String;");
    let expected = PROGRAM
        .replace("\"closed\"", "\"closed\"\ninvoke-static {v0}, Lapp/Log;->write(Ljava/lang/String;)V")
        .replace(".locals 1\n    invoke-direct", ".locals 2\n    invoke-direct");
    assert_eq!(app.to_bytes().unwrap(), assemble(&expected).to_bytes().unwrap());
}

#[test]
fn new_verifier_error_rejects_edit_and_keeps_app() {
    let mut app = assemble(PROGRAM);
    let remove_definition = |editor: &mut Editor<'_, '_>| {
        editor.edit_code(&select("app.Gate.isOpen"), |code| {
            code.remove(code.instructions()[0].0);
            Ok(())
        })
    };
    let error = app.edit(&EditOptions::default(), remove_definition).unwrap_err();
    assert_eq!((error.kind(), error.related()[0].rule()), (ErrorKind::Verify, Some(Rule::UndefinedRegister)));
    assert_eq!(app.to_bytes().unwrap(), assemble(PROGRAM).to_bytes().unwrap());
}

#[test]
fn rejects_unmatched_selector_duplicate_member_and_unencodable_frame() {
    let get_error_code = |edit: fn(&mut Editor<'_, '_>) -> Result<()>| {
        assemble(PROGRAM).edit(&EditOptions::default(), edit).unwrap_err().code()
    };
    assert_eq!(
        get_error_code(|editor| editor.remove_methods(&select("app.Gate.isOpne"))),
        DiagnosticCode::NotFound
    );
    assert_eq!(
        get_error_code(|editor| editor.add_field(&select("app.Gate"), "count", "I", AccessFlags::PUBLIC)),
        DiagnosticCode::DuplicateDefinition
    );
    assert_eq!(
        get_error_code(
            |editor| editor.edit_code(&select("app.Gate.check"), |code| code.add_registers(16).map(drop))
        ),
        DiagnosticCode::InvalidOperation
    );
}
