//! Checks that search filters, and the patch clauses that use them, agree with member resolution.

use std::collections::BTreeSet;

use dexsmith::App;
use dexsmith::find::{Filter, MatchDetail, Query};

use crate::generator::{
    Caller, Class, Config, Operation, Program, Signature, assemble_dex, generate_program,
};

/// Returns the methods that match `filter`, or the classes for [`Filter::Extends`], as smali references.
fn find_items(app: &App, filter: Filter) -> BTreeSet<String> {
    let mut items = BTreeSet::new();
    let add_item = |_: &str, found: dexsmith::find::Match| {
        items.insert(found.item);
        Ok(())
    };
    app.find(&Query::from_iter([filter]), MatchDetail::Hits, add_item).unwrap();
    items
}

fn collect_callers(program: &Program, predicate: impl Fn(&Caller) -> bool) -> BTreeSet<String> {
    let callers = program.callers().filter(|(_, caller)| predicate(caller));
    callers.map(|(class, caller)| format!("{}->{}()V", class.descriptor, caller.name)).collect()
}

fn is_write(caller: &Caller) -> bool {
    matches!(caller.operation, Operation::InstancePut | Operation::StaticPut)
}

/// Returns true if `caller` references `signature` in `class` or in a subtype, and the two resolve to the same
/// member. Two references that resolve to nothing count as the same.
fn has_same_target(program: &Program, caller: &Caller, class: &Class, signature: &Signature) -> bool {
    let [caller_targets, class_targets] = [&caller.class, &class.descriptor].map(|class| {
        BTreeSet::from_iter(program.resolve(class, signature).iter().map(|class| &class.descriptor))
    });
    caller.signature == *signature
        && program.is_subtype(program.find_class(&caller.class).unwrap(), class)
        && (caller_targets == class_targets || !caller_targets.is_disjoint(&class_targets))
}

/// Returns each pair of a class and a signature that some caller references in that class or in a subtype.
fn collect_selectable_members(program: &Program) -> Vec<(&Class, &Signature)> {
    let pairs = program.callers().flat_map(|(_, caller)| {
        let supertypes = program.collect_supertypes(program.find_class(&caller.class).unwrap());
        supertypes.into_iter().map(|class| (class.descriptor.as_str(), &caller.signature))
    });
    let pairs = BTreeSet::from_iter(pairs).into_iter();
    pairs.map(|(class, signature)| (program.find_class(class).unwrap(), signature)).collect()
}

#[test]
fn member_selectors_match_the_references_that_resolve_to_the_member() {
    for seed in 0..60 {
        let has_external_supertypes = seed % 2 == 1;
        let program = generate_program(seed, Config { has_external_supertypes, ..Config::UNCONSTRAINED });
        let app = program.build_app();
        for (class, signature) in collect_selectable_members(&program) {
            // An external supertype may declare anything, so the model predicts only declared members.
            if has_external_supertypes && class.find_member(signature).is_none() {
                continue;
            }
            let selector: dexsmith::Selector = format!("{}->{signature}", class.descriptor).parse().unwrap();
            let assert_matches_callers = |filter: Filter, predicate: fn(&Caller) -> bool| {
                let expected = collect_callers(&program, |caller| {
                    predicate(caller) && has_same_target(&program, caller, class, signature)
                });
                assert_eq!(find_items(&app, filter.clone()), expected, "seed {seed}: {filter}\n{program}");
            };
            if signature.is_method() {
                assert_matches_callers(Filter::Calls(selector.clone()), |_| true);
            } else {
                assert_matches_callers(Filter::Reads(selector.clone()), |caller| !is_write(caller));
                assert_matches_callers(Filter::Writes(selector.clone()), is_write);
            }
            assert_matches_callers(Filter::Uses(selector), |_| true);
        }
    }
}

#[test]
fn class_selectors_match_the_subtypes_and_the_calls_that_resolve_to_the_class() {
    for seed in 0..100 {
        let program = generate_program(seed, Config::UNCONSTRAINED);
        let app = program.build_app();
        for class in &program.classes {
            let context = format_args!("seed {seed}: {}\n{program}", class.descriptor);
            let selector: dexsmith::Selector = class.descriptor.parse().unwrap();
            let expected_callers = collect_callers(&program, |caller| {
                let targets = program.resolve(&caller.class, &caller.signature);
                caller.signature.is_method()
                    && (caller.class == class.descriptor
                        || targets.iter().any(|target| target.descriptor == class.descriptor))
            });
            assert_eq!(find_items(&app, Filter::Calls(selector.clone())), expected_callers, "{context}");

            let subtypes = program.classes.iter().filter(|subtype| program.is_subtype(subtype, class));
            let mut expected_subtypes =
                BTreeSet::from_iter(subtypes.map(|subtype| subtype.descriptor.clone()));
            expected_subtypes.remove(&class.descriptor);
            assert_eq!(find_items(&app, Filter::Extends(selector)), expected_subtypes, "{context}");
        }
    }
}

#[test]
fn redirect_changes_exactly_the_calls_that_resolve_to_the_method() {
    const HOOK: &str = "Lhook/Hook;->call(Ljava/lang/Object;)V";
    let mut redirect_count = 0;
    for seed in 0..60 {
        let program = generate_program(seed, Config { has_external_supertypes: false, ..Config::VALID });
        let is_virtual_call = |caller: &Caller| {
            matches!(caller.operation, Operation::InvokeVirtual | Operation::InvokeInterface)
        };
        for (class, signature) in collect_selectable_members(&program) {
            let is_selected = |caller: &Caller| has_same_target(&program, caller, class, signature);
            let expected = collect_callers(&program, |caller| is_selected(caller) && is_virtual_call(caller));
            if signature.descriptor != "()V"
                || expected.is_empty()
                || !class.find_member(signature).is_some_and(|method| method.is_virtual())
            {
                continue;
            }
            let selector = format!("{}->{signature}", class.descriptor);
            let mut app = program.build_app();
            app.patch(&format!(".patch method *->use*\n.expect many\n.where calls {selector}\n.redirect {selector} to {HOOK}\n.end patch"))
                .unwrap_or_else(|error| panic!("seed {seed}: {selector}: {error}\n{program}"));
            let actual = find_items(&app, Filter::Calls(HOOK.parse().unwrap()));
            assert_eq!(actual, expected, "seed {seed}: {selector}\n{program}");
            redirect_count += actual.len();
        }
    }
    assert!(redirect_count > 100, "only {redirect_count} calls were redirected");
}

#[test]
fn selectors_reach_through_external_and_bundled_platform_classes() {
    let classes = "
        .class public Landroid/app/Dialog;
        .super Ljava/lang/Object;
        .method public native show()V
        .end method
        .class public LAlert;
        .super Landroid/app/Dialog;
        .implements Landroid/view/Listener;
        .class public LScreen;
        .super Landroid/app/Activity;
        .implements Landroid/view/Listener;
        .class public abstract LTask;
        .super Ljava/lang/Object;
        .implements Ljava/lang/Runnable;
        .class public LFailure;
        .super Ljava/lang/RuntimeException;
        .class public LMain;
        .super Ljava/lang/Object;
    ";
    let calls = [
        "LAlert;->show",
        "LAlert;->hide",
        "LScreen;->finish",
        "LTask;->run",
        "LTask;->notify",
        "LFailure;->wait",
    ];
    let callers = calls.map(|callee| {
        let name = callee.split_once("->").unwrap().1;
        format!(".method static call_{name}()V\n.locals 1\nconst/4 v0, 0\ninvoke-virtual {{v0}}, {callee}()V\nreturn-void\n.end method\n")
    });
    let app = App::from_bytes("app.dex", assemble_dex(&(classes.to_owned() + &callers.concat()))).unwrap();
    for (selector, expected) in [
        ("android.app.Dialog.show", &["show"][..]),
        // The app's copy of `Dialog` may be a stub, so a device's copy may declare `hide`.
        ("android.app.Dialog.hide", &["hide"]),
        ("android.app.Dialog", &["show"]),
        ("android.app.Activity.finish", &["finish"]),
        ("android.app.Activity", &["finish"]),
        ("android.view.Listener.finish", &[]),
        ("android.content.Context", &[]),
        ("android.view.Listener.show", &[]),
        ("java.lang.Runnable", &["run"]),
        ("java.lang.Object", &["notify", "wait"]),
        ("java.lang.RuntimeException.wait", &["wait"]),
    ] {
        let expected = BTreeSet::from_iter(expected.iter().map(|name| format!("LMain;->call_{name}()V")));
        assert_eq!(find_items(&app, Filter::Calls(selector.parse().unwrap())), expected, "{selector}");
    }
    let throwables = find_items(&app, Filter::Extends("java.lang.Throwable".parse().unwrap()));
    assert_eq!(throwables, BTreeSet::from(["LFailure;".to_owned()]));
}
