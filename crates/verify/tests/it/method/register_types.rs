//! The public API for inferred register types.

use dexsmith_analysis::Hierarchy;
use dexsmith_dex::{DexFile, RegisterKind};
use dexsmith_verify::{DexVerifier, MethodVerifier, Predecessor, RegisterLine, RegisterType, RegisterTypes};

use crate::support::{assemble_method, get_first_method};

fn inspect_register_types(signature: &str, body: &str, inspect: impl FnOnce(&mut RegisterTypes<'_, '_>)) {
    let bytes = assemble_method(signature, body);
    let dex = DexFile::parse(&bytes).unwrap();
    let hierarchy = Hierarchy::new(&[dex], &[]);
    let file = DexVerifier::new(&hierarchy, dex);
    inspect(&mut MethodVerifier::new(&file).infer_register_types(&get_first_method(&dex)).unwrap());
}

fn list_defined_registers(frame: Option<RegisterLine<'_, '_>>) -> Vec<String> {
    frame.unwrap().defined().map(|(register, ty)| format!("v{register}: {ty}")).collect()
}

#[test]
fn reports_types_before_and_after_instructions_in_any_order() {
    let body = "
        .registers 3
        new-instance v0, Llib/A;
        invoke-direct {v0}, Llib/A;-><init>()V
        const/4 p1, 0x0
        return-void
        nop";
    inspect_register_types("(J)V", body, |types| {
        let pair = ["v1: a long", "v2: the high half of a long"];
        assert_eq!(list_defined_registers(types.after(2))[0], "v0: Llib/A;");
        assert_eq!(list_defined_registers(types.before(2))[0], "v0: an uninitialized Llib/A;");
        assert_eq!(list_defined_registers(types.before(0)), pair);
        assert_eq!(types.before(5).unwrap().move_kind(1), Some(RegisterKind::Wide));
        let frame = types.after(5).unwrap();
        assert_eq!(
            [0, 1, 2].map(|register| frame.move_kind(register)),
            [Some(RegisterKind::Object), None, Some(RegisterKind::Word)]
        );
        assert!(types.before(1).is_none() && types.before(7).is_none() && types.before(99).is_none());
    });
}

#[test]
fn entry_types_differ_from_loop_header_at_address_zero() {
    inspect_register_types("(F)V", ".registers 1\n:again\nconst-string p0, \"\"\ngoto :again", |types| {
        assert_eq!(types.entry().get(0), RegisterType::Float);
        assert_eq!(types.before(0).unwrap().get(0), RegisterType::Conflict);
        assert_eq!(types.predecessors(0), [Predecessor::Entry, Predecessor::After(2)]);
    });
}

#[test]
fn reports_predecessors_and_monitors_of_handlers() {
    let body = "
        .registers 2
        monitor-enter p0
        :start
        instance-of v0, p0, LT;
        if-eqz v0, :end
        const-string v0, \"\"
        :end
        monitor-exit p0
        return-void
        .catchall {:start .. :end} :end";
    inspect_register_types("(Ljava/lang/Object;)V", body, |types| {
        use Predecessor::{After, Thrown};
        assert_eq!(types.predecessors(7), [After(3), After(5), Thrown(1), Thrown(5)]);
        assert_eq!(list_defined_registers(types.before(5)), ["v0: a boolean", "v1: LT;"]);
        assert_eq!(list_defined_registers(types.before(7)), ["v1: Ljava/lang/Object;"]);
    });
}

#[test]
fn preserves_register_numbers_in_largest_frame() {
    inspect_register_types("(D)V", ".registers 65535\nmove-wide/16 v40000, p0\nreturn-void", |types| {
        let frame = types.after(0).unwrap();
        assert_eq!(
            frame.defined().map(|(register, _)| register).collect::<Vec<_>>(),
            [40_000, 40_001, 65_533, 65_534]
        );
        assert_eq!(
            [39_999, 40_000].map(|register| frame.move_kind(register)),
            [None, Some(RegisterKind::Wide)]
        );
    });
}
