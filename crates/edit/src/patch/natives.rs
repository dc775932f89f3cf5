//! Keeps a library loadable after an edit has given one of its native methods a body.
//!
//! `RegisterNatives` throws `NoSuchMethodError` for a method that is not native. So the native declaration is
//! restored, the body moves to an *alias* with another name, and the app's calls go to the alias. Every method that
//! shares a vtable entry with the native one gets an alias that calls it, so that virtual calls dispatch as before.

use dexsmith_analysis::hierarchy::{ClassId, ClassSource, Hierarchy, Signature, SignatureBuf};
use dexsmith_base::{Diagnostic, DiagnosticCode, Error, ItemRef, MemberRef, Mutf8, Mutf8Buf, Result};
use dexsmith_dex::{
    AccessFlags, Body, Class, Instruction, InvokeKind, Method, MethodId, MethodIdx, Node, Opcode, descriptor,
};
use foldhash::HashSet;

use super::dispatch::{CallTarget, MethodMap};
use super::locate_diagnostic;
use crate::jni::{Binding, find_bindings};
use crate::transaction::{FIRST_NEW_ORIGIN, MemberSelection, ReplacedMethod};
use crate::{ChangeKind, EntryId, FragmentBuilder, SourceMap, Transaction};

/// What an alias appends to the name of its method.
const ALIAS_SUFFIX: &str = "$dexsmith";

/// The flags of a method that its alias has too.
const ALIAS_FLAGS: AccessFlags = AccessFlags::VISIBILITY
    .union(AccessFlags::STATIC)
    .union(AccessFlags::FINAL)
    .union(AccessFlags::ABSTRACT)
    .union(AccessFlags::DECLARED_SYNCHRONIZED);

/// A native method that must stay native.
struct RegisteredMethod {
    native: ReplacedMethod,
    reference: MemberRef,
    signature: SignatureBuf,
    alias_name: Mutf8Buf,
}

/// Restores the native methods that `transaction` has replaced, if a library may register them. It runs after all
/// other changes, which therefore see the methods under their own names.
pub(crate) fn preserve_native_bindings(transaction: &mut Transaction<'_>) -> Result<()> {
    let methods = find_registered_methods(transaction)?;
    if methods.is_empty() {
        return Ok(());
    }
    let (hierarchy, mut declarations) = (transaction.snapshot_hierarchy()?, Vec::new());
    for method in &methods {
        transaction.reset_budget();
        let group = find_dispatch_group(transaction, &hierarchy, method)?;
        for &(class, id) in &group {
            add_alias(transaction, id, method)?;
            declarations.push((class, &method.signature, method.alias_name.as_mutf8()));
        }
    }
    transaction.reset_budget();
    let (aliases, callers) =
        (MethodMap::new(&hierarchy, declarations), Vec::from_iter(transaction.classes()));
    let alias_names = HashSet::from_iter(methods.iter().map(|method| method.alias_name.as_mutf8()));
    let find_alias =
        |class, signature: &SignatureBuf| aliases.by_signature.get(&signature)?.get(&class).copied();
    let natives = HashSet::from_iter(methods.iter().filter_map(|method| {
        Some((hierarchy.find_class(method.reference.class.as_mutf8())?, &method.signature))
    }));
    aliases.rewrite_callers(transaction, &callers, None, |transaction, call| {
        let mut resolver = hierarchy.create_resolver(&transaction.budget);
        // `invoke-super` selects from the caller's superclass, whichever superclass it names.
        let caller_dex = transaction.dex(call.caller.source);
        let caller_class = hierarchy.find_type(caller_dex, caller_dex.method_id(call.caller.id)?.class);
        let superclass = (caller_class.and_then(|class| hierarchy.superclass(class)))
            .filter(|_| call.kind == InvokeKind::Super && !hierarchy.is_interface(call.class));
        let Some(target) =
            resolver.resolve(superclass.unwrap_or(call.class), Signature::Owned(call.signature))?.candidate()
        else {
            return Ok(None);
        };
        let caller_name =
            Signature::from_reference(transaction.dex(call.caller.source), call.caller.id)?.name()?;
        let is_forwarding =
            call.caller.access.contains(AccessFlags::BRIDGE) && alias_names.contains(&caller_name);
        // A forwarding alias dispatches virtually, so it cannot replace a call of one particular implementation.
        let is_virtual = matches!(call.kind, InvokeKind::Virtual | InvokeKind::Interface);
        let is_redirected =
            !is_forwarding && (is_virtual || natives.contains(&(target.class, call.signature)));
        let name = find_alias(target.class, call.signature).filter(|_| is_redirected);
        Ok(name.map(|name| CallTarget { kind: call.kind, class: call.class, name }))
    })
}

/// Returns the replaced native methods that still have a body and that a library may register. Warns about those
/// whose library is not in the input.
fn find_registered_methods(transaction: &mut Transaction<'_>) -> Result<Vec<RegisteredMethod>> {
    let (mut methods, mut references) = (Vec::new(), HashSet::default());
    for native in std::mem::take(&mut transaction.replaced_natives) {
        transaction.reset_budget();
        let (id, source) = (native.class, native.method.source);
        let ItemRef::Method(reference) = transaction.read_item_ref(source, native.method.id)? else {
            continue;
        };
        if transaction
            .find_method(id, reference.name.as_mutf8(), reference.descriptor.as_mutf8())?
            .is_some_and(|(_, method)| method.code.is_some())
            && references.insert(reference.clone())
        {
            let signature = Signature::from_reference(transaction.dex(source), native.method.id)?.to_buf()?;
            let mut alias_name = reference.name.clone();
            alias_name.push_str(ALIAS_SUFFIX);
            methods.push(RegisteredMethod { native, reference, signature, alias_name });
        }
    }
    let names =
        methods.iter().map(|method| (method.reference.class.as_mutf8(), method.reference.name.as_mutf8()));
    let bindings = find_bindings(transaction.placement.native_libraries, names)?;
    let mut registered_methods = Vec::new();
    for (method, binding) in methods.into_iter().zip(bindings) {
        match binding {
            Binding::MayBeRegistered => registered_methods.push(method),
            Binding::Exported | Binding::Unbound => {}
            Binding::Unknown => {
                let message = format!(
                    "{} is no longer native, so a library that binds it with `RegisterNatives` will fail to load",
                    ItemRef::Method(method.reference)
                );
                let warning = Diagnostic::warning(DiagnosticCode::NativeBinding, message).with_help(
                    "the input has no native library to check; patch the APK or the set of splits that has it, \
                     or `.redirect` the method's calls",
                );
                transaction
                    .report
                    .warnings
                    .push(locate_diagnostic(warning, method.native.source_map.as_ref()));
            }
        }
    }
    Ok(registered_methods)
}

/// Returns the classes that declare `method` or a method of its override group. Fails if one is not in the app.
fn find_dispatch_group(
    transaction: &Transaction<'_>,
    hierarchy: &Hierarchy<'_>,
    method: &RegisteredMethod,
) -> Result<Vec<(ClassId, EntryId)>> {
    let Some(class) = hierarchy.find_class(method.reference.class.as_mutf8()) else { return Ok(Vec::new()) };
    let signature = Signature::Owned(&method.signature);
    let group = match hierarchy.declared_member(class, signature) {
        Some(member) if member.access.is_direct(method.signature.name()) => vec![member],
        _ => hierarchy.find_override_group(class, signature, &transaction.budget)?,
    };
    let find_entry = |class| {
        let id = transaction.find_class(hierarchy.descriptor(class));
        id.filter(|_| hierarchy.source(class) == ClassSource::App).map(|id| (class, id))
    };
    if let Some(classes) = group.iter().map(|member| find_entry(member.class)).collect() {
        return Ok(classes);
    }
    let message = format!(
        "{} must stay native, because a library may bind it with `RegisterNatives`; it overrides a method outside \
         the app, whose callers cannot be redirected",
        ItemRef::Method(method.reference.clone())
    );
    let error = Diagnostic::error(DiagnosticCode::NativeBinding, message).with_help(
        "if no library registers it, use `.remove method` in `.patch class`, and then define it again",
    );
    Err(locate_diagnostic(error, method.native.source_map.as_ref()).into())
}

/// Gives class `id` the alias of its method with the signature of `registered`. In the native method's own class,
/// the alias takes over the body.
fn add_alias(transaction: &mut Transaction<'_>, id: EntryId, registered: &RegisteredMethod) -> Result<()> {
    let RegisteredMethod { native, reference, alias_name, .. } = registered;
    let descriptor = reference.descriptor.as_mutf8();
    let Some((method_index, method)) = transaction.find_method(id, reference.name.as_mutf8(), descriptor)?
    else {
        return Ok(());
    };
    // An earlier edit, or another native method of the group, may have added the alias.
    let old_alias = transaction.find_method(id, alias_name.as_mutf8(), descriptor)?;
    if old_alias.is_some() && id != native.class {
        return Ok(());
    }
    let mut methods = Vec::from_iter(old_alias.map(|(index, _)| index).into_iter().chain([method_index]));
    methods.sort_unstable();
    let selection = MemberSelection { methods, ..MemberSelection::header(id) };
    transaction.edit_classes(&[selection], |transaction, builder, _, class| {
        let dex = transaction.dex(method.source);
        let method_id = dex.method_id(method.id)?;
        let fragment = &mut builder.fragment;
        let alias_id = MethodId {
            class: fragment.import(dex, method_id.class)?,
            name: fragment.intern_string(alias_name.as_mutf8()),
            proto: fragment.import(dex, method_id.proto)?,
        };
        let mut alias = Method {
            source: FragmentBuilder::SOURCE,
            id: fragment.intern_method(alias_id),
            access: (method.access & ALIAS_FLAGS) | AccessFlags::SYNTHETIC,
            annotations: None,
            parameter_annotations: None,
            ..method
        };
        let mut declaration = method;
        if id == native.class {
            let native_flags = native.method.access & (AccessFlags::NATIVE | AccessFlags::SYNCHRONIZED);
            declaration = Method { access: method.access | native_flags, code: None, ..method };
        } else if !method.access.contains(AccessFlags::ABSTRACT) {
            let body = build_forwarding_body(class, builder.fragment.import(dex, method.id)?, descriptor)?;
            alias.access = (alias.access - AccessFlags::DECLARED_SYNCHRONIZED) | AccessFlags::BRIDGE;
            alias.code = None;
            builder.set_method_body(&mut alias, &body)?;
        }
        class.methods = vec![declaration, alias];
        if old_alias.is_some_and(|(alias_index, _)| alias_index < method_index) {
            class.methods.reverse();
        }
        Ok(Some((None::<SourceMap>, ())))
    })?;
    let detail = match id == native.class {
        true => "replaces calls of the native method, which stays for `RegisterNatives`",
        false => "dispatches calls that may reach a native method",
    };
    let alias = MemberRef::new(transaction.class_name(id), alias_name.clone(), descriptor);
    transaction.report.record(ChangeKind::Added, ItemRef::Method(alias), Some(detail.to_owned()));
    Ok(())
}

/// Returns a body that passes its arguments to the virtual method `callee` of `class`, whose prototype is `prototype`.
fn build_forwarding_body(class: &Class, callee: MethodIdx, prototype: Mutf8<'_>) -> Result<Body> {
    const RESULT_REGISTERS: u16 = 2;
    let (parameters, return_type) = descriptor::split_method(prototype).unwrap_or_default();
    let parameter_width: usize =
        parameters.into_iter().map(|ty| usize::from(descriptor::register_width(ty))).sum();
    let ins = u8::try_from(1 + parameter_width)
        .map_err(|_| Error::malformed("a method has more than 255 parameter registers"))?;
    let opcode = match class.access.contains(AccessFlags::INTERFACE) {
        true => Opcode::INVOKE_INTERFACE_RANGE,
        false => Opcode::INVOKE_VIRTUAL_RANGE,
    };
    let (result_opcodes, registers): (&[_], &[_]) = match descriptor::shorty(return_type) {
        b'V' => (&[Opcode::RETURN_VOID], &[]),
        b'L' => (&[Opcode::MOVE_RESULT_OBJECT, Opcode::RETURN_OBJECT], &[0]),
        b'J' | b'D' => (&[Opcode::MOVE_RESULT_WIDE, Opcode::RETURN_WIDE], &[0]),
        _ => (&[Opcode::MOVE_RESULT, Opcode::RETURN], &[0]),
    };
    let mut body = Body { registers: RESULT_REGISTERS + u16::from(ins), ins: ins.into(), ..Body::default() };
    let call = Instruction::range(opcode, RESULT_REGISTERS, ins).with_index(callee);
    for instruction in
        [call].into_iter().chain(result_opcodes.iter().map(|&opcode| Instruction::new(opcode, registers)))
    {
        body.push(Node::Instruction(instruction), FIRST_NEW_ORIGIN);
    }
    Ok(body)
}
