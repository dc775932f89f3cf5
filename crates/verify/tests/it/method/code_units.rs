//! Rules that assembled code cannot violate, tested by overwriting the method's `code_item`.

use dexsmith_dex::DexFile;

use crate::support::{assemble_method, get_first_method, verify_files};

const RETURN: u16 = 0x000e;
const INS_SIZE: usize = 1;
const OUTS_SIZE: usize = 2;
const INSNS_SIZE: usize = 6;
const FIRST_UNIT: usize = 8;

/// Applies `edits`, each an index of a 16-bit word in the `code_item` and its new value, and returns the
/// messages.
fn verify_with_edits(body: &str, edits: &[(usize, u16)]) -> Vec<String> {
    let mut bytes = assemble_method("(I)V", &format!(".registers 1\n{body}"));
    let item = get_first_method(&DexFile::parse(&bytes).unwrap()).code.unwrap().get() as usize;
    for &(word, value) in edits {
        bytes[item + 2 * word..][..2].copy_from_slice(&value.to_le_bytes());
    }
    verify_files(&[bytes])
        .into_iter()
        .map(|finding| format!("{}: {}", finding.severity, finding.message()))
        .collect()
}

#[track_caller]
fn assert_edit_fails(body: &str, edit: (usize, u16), message: &str) {
    assert_eq!(verify_with_edits(body, &[]), [""; 0]);
    assert_eq!(verify_with_edits(body, &[edit]), [format!("error: {message}")]);
}

/// Asserts that `units` are valid, and that writing `value` at `address` causes the error `message`.
#[track_caller]
fn assert_unit_edit_fails(units: &[u16], (address, value): (usize, u16), message: &str) {
    let body = "nop\n".repeat(units.len());
    let mut edits: Vec<_> = (FIRST_UNIT..).zip(units.iter().copied()).collect();
    assert_eq!(verify_with_edits(&body, &edits), [""; 0]);
    edits[address].1 = value;
    assert_eq!(verify_with_edits(&body, &edits), [format!("error: {message}")]);
}

#[test]
fn rejects_undecodable_instructions_in_dead_code() {
    assert_unit_edit_fails(&[RETURN, 0], (1, 0x003e), "unused opcode 0x3e");
    assert_unit_edit_fails(&[RETURN, 0], (1, 0x0013), "const/16 runs past the end of the code");
    assert_unit_edit_fails(&[RETURN, 0, 0, 0], (1, 0x6071), "invoke-static lists more than five registers");
    assert_unit_edit_fails(
        &[RETURN, 0, 0x0100, 0, 0, 0],
        (3, 1),
        "the payload runs past the end of the code",
    );
    let message = "const-string p0: string index 999 is out of range; the pool has 6";
    assert_unit_edit_fails(&[RETURN, 0x001a, 0], (2, 999), message);
}

#[test]
fn rejects_invalid_branch_targets() {
    let units = [0x0328, 0x0013, 0, RETURN];
    assert_unit_edit_fails(&units, (0, 0x0228), "goto: the target 0x2 is in the middle of an instruction");
    assert_unit_edit_fails(&units, (0, 0x0428), "goto: the target lies outside the code");
    assert_unit_edit_fails(&units, (0, 0xff28), "goto: the target lies outside the code");
    assert_unit_edit_fails(&[0x002a, 0, 0], (0, 0x0029), "goto/16: only goto/32 may branch to itself");
}

#[test]
fn rejects_invalid_payloads() {
    let packed = [0x002b, 4, 0, RETURN, 0x0100, 2, 0xfffe, 0x7fff, 3, 0, 3, 0];
    assert_unit_edit_fails(&packed, (6, 0xffff), "packed-switch p0: the keys run past the largest int");
    assert_unit_edit_fails(
        &packed,
        (8, 1),
        "packed-switch p0: the target 0x1 is in the middle of an instruction",
    );
    assert_unit_edit_fails(
        &packed,
        (0, 0x002c),
        "sparse-switch p0: there is no payload for sparse-switch at 0x4",
    );
    let sparse = [0x002c, 4, 0, RETURN, 0x0200, 2, 1, 0, 2, 0, 3, 0, 3, 0];
    assert_unit_edit_fails(&sparse, (8, 1), "sparse-switch p0: the keys do not ascend");
    let two_payloads = [0x002c, 4, 0, RETURN, 0x0200, 0, 0, 0x0200, 0];
    assert_unit_edit_fails(
        &two_payloads,
        (1, 7),
        "sparse-switch p0: the payload at 0x7 is not at an even address",
    );
}

#[test]
fn rejects_inconsistent_code_item_header() {
    assert_edit_fails("return-void", (INSNS_SIZE, 0), "the method has no instructions");
    assert_edit_fails(
        "return-void",
        (INS_SIZE, 0),
        "ins_size is 0, but the parameters take 1, counting `this` unless it is static",
    );
    assert_edit_fails("return-void", (INS_SIZE, 2), "ins_size is 2, but registers_size is 1");
    let call = "invoke-static {p0}, LT;->test(I)V";
    let message = format!("{call}: outs_size is 0, but the call passes 1");
    assert_edit_fails(&format!("{call}\nreturn-void"), (OUTS_SIZE, 0), &message);
}

#[test]
fn rejects_invalid_try_and_handler_addresses() {
    let body = ":start\ndiv-int/lit8 p0, p0, 0x2\nnop\n:end\n.catchall {:start .. :end} :end\nreturn-void";
    let try_item = FIRST_UNIT + 4;
    assert_edit_fails(body, (try_item, 1), "the start of a try 0x1 is in the middle of an instruction");
    assert_edit_fails(body, (try_item + 2, 9), "the try at 0x0 is empty or ends past the code");
    assert_edit_fails(body, (try_item + 3, 2), "the try at 0x0 points at no handlers");
    assert_edit_fails(body, (try_item + 5, 1), "the handler 0x1 is in the middle of an instruction");
}

#[test]
fn rejects_non_static_bootstrap_method() {
    let call = "invoke-custom {}, site(\"run\", ()V)@LBoot;->link()V\nreturn-void";
    let mut bytes = assemble_method("()V", &format!(".registers 0\n{call}"));
    assert_eq!(verify_files(&[bytes.clone()]), []);
    let handles = dexsmith_dex::raw::Section::MethodHandles as u16;
    let section = *DexFile::parse(&bytes).unwrap().map().iter().find(|item| item.kind == handles).unwrap();
    bytes[section.offset.get() as usize] = dexsmith_dex::HandleKind::InvokeDirect as u8;
    assert_eq!(crate::support::list_rules(&verify_files(&[bytes])), ["call-site"]);
}
