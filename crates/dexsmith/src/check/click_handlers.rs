//! Checks the methods that layouts name in `android:onClick`.

use dexsmith_analysis::Hierarchy;
use dexsmith_analysis::hierarchy::{ClassId, ClassSource, Signature, SignatureBuf};
use dexsmith_apk::{CodeReference, Role};
use dexsmith_base::{Diagnostic, ItemRef, MemberRef, Mutf8, Rule};
use dexsmith_dex::AccessFlags;
use foldhash::HashMap;

use crate::App;

const VIEW: Mutf8<'static> = Mutf8::new(b"Landroid/view/View;");

/// Returns true if one of `references`, which are indexed by APK, is a click handler.
pub(super) fn has_click_handlers(references: &[Vec<CodeReference>]) -> bool {
    references.iter().flatten().any(|reference| reference.role == Role::ClickHandler)
}

/// Returns an error for each click handler of `references` that a context of `input` declares and none of `output`
/// does. Only the input's classes that satisfy `is_kept` count, because the layouts of a removed activity are unused.
pub(super) fn find_lost_handlers(
    app: &App,
    references: &[Vec<CodeReference>],
    [input, output]: [&Hierarchy<'_>; 2],
    is_kept: impl Fn(Mutf8<'_>) -> bool,
) -> Vec<Diagnostic> {
    let mut lost: HashMap<_, _> =
        list_handlers(input).filter(|&(_, class)| is_kept(input.descriptor(class))).collect();
    list_handlers(output).for_each(|(name, _)| _ = lost.remove(&name));
    let mut findings = Vec::new();
    for (apk, references) in app.apks.iter().zip(references) {
        for CodeReference { name, entry, .. } in
            references.iter().filter(|reference| reference.role == Role::ClickHandler)
        {
            let Some(class) = lost.remove(name) else { continue };
            let method = MemberRef::new(input.descriptor(class), name.as_str(), "(Landroid/view/View;)V");
            let message = "android:onClick names this method, but no activity has a public method of that name after the edit";
            let finding = Diagnostic::error(Rule::ClickHandler, message).in_item(ItemRef::Method(method));
            findings.push(finding.in_file(format_args!("{}/{entry}", apk.path)));
        }
    }
    findings
}

/// Yields the name and the class of each method of the app that can be a click handler.
fn list_handlers<'h>(hierarchy: &'h Hierarchy<'h>) -> impl Iterator<Item = (String, ClassId)> {
    let context = hierarchy.find_class(Mutf8::new(b"Landroid/content/Context;"));
    let is_app_context = move |&class: &ClassId| {
        hierarchy.source(class) == ClassSource::App
            && context.is_some_and(|context| hierarchy.is_subclass(class, context))
    };
    let methods =
        hierarchy.classes().filter(is_app_context).flat_map(|class| hierarchy.declared_methods(class));
    methods.filter(|(_, method)| method.access.contains(AccessFlags::PUBLIC)).filter_map(
        |(signature, method)| {
            let name = signature.name().ok()?;
            let handler = SignatureBuf::method(name, [VIEW], Mutf8::new(b"V"));
            (hierarchy.declared_member(method.class, Signature::Owned(&handler)) == Some(method))
                .then(|| (name.to_str_lossy().into_owned(), method.class))
        },
    )
}
