//! Finds the references in some classes that resolve nowhere, or only on newer releases of Android.
//!
//! The verifier assumes that whatever it cannot resolve is on the device. That is right for code that already runs,
//! but in new code such a reference is usually a mistake.

use std::collections::hash_map::Entry;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use dexsmith_analysis::dataflow::is_sdk_int;
use dexsmith_analysis::hierarchy::{ClassId, ClassSource, MemberCoverage, MemberKind, Resolution, Signature};
use dexsmith_analysis::{ClassDefLocation, Hierarchy};
use dexsmith_base::{Budget, BudgetKind, ItemRef, LocalBudget, Result, try_collect_ordered};
use dexsmith_dex::{
    CallSiteIdx, CodeOff, DexFile, FieldIdx, MethodHandleIdx, MethodIdx, PerPool, Pool, Reference, TypeIdx,
    descriptor,
};
use foldhash::HashMap;
use rayon::prelude::*;

use crate::limits::MAX_ERRORS_PER_REFERENCE;

const CLASSES_PER_TASK: usize = 64;

/// Whether a device has the class or the member that a pool entry names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Availability {
    /// Nothing defines the class.
    MissingClass,
    /// The class is known, and has no such member.
    MissingMember,
    /// Devices have it from this API level on. Zero also represents an unknown result.
    Since(u8),
}

impl Availability {
    /// Resolves `reference`, a type, a field or a method of `dex`.
    pub fn resolve(hierarchy: &Hierarchy<'_>, dex: &DexFile<'_>, reference: Reference) -> Self {
        let Some(descriptor) = read_owner(dex, reference).and_then(|ty| dex.descriptor(ty).ok()) else {
            return Self::Since(0);
        };
        let (dimensions, element) = descriptor::split_array(descriptor);
        let class = match hierarchy.find_class(element) {
            _ if !element.as_bytes().starts_with(b"L") => ClassId::OBJECT,
            Some(class) if hierarchy.source(class) != ClassSource::Unresolved => class,
            _ => return Self::MissingClass,
        };
        let member_level = match Signature::from_reference(dex, reference) {
            Ok(_) if reference.pool == Pool::Field && is_sdk_int(dex, FieldIdx(reference.index)) => {
                return Self::Since(0);
            }
            Ok(signature) => {
                find_member_level(hierarchy, if dimensions > 0 { ClassId::OBJECT } else { class }, signature)
            }
            Err(_) => Some(0),
        };
        // A member of the app is as available as the `new-instance` or the class that leads to it.
        let is_app_member = reference.pool != Pool::Type && class.to_platform_class().is_none();
        let class_level = if is_app_member { 0 } else { hierarchy.find_class_api_level(class) };
        member_level.map_or(Self::MissingMember, |level| Self::Since(level.max(class_level) as u8))
    }

    fn to_cache_entry(self) -> u8 {
        match self {
            Self::MissingClass => 1,
            Self::MissingMember => 2,
            Self::Since(level) => 3 + level,
        }
    }

    fn from_cache_entry(entry: u8) -> Option<Self> {
        match entry {
            0 => None,
            1 => Some(Self::MissingClass),
            2 => Some(Self::MissingMember),
            _ => Some(Self::Since(entry - 3)),
        }
    }
}

/// Returns the type that `reference` is, or whose member it is.
pub(super) fn read_owner(dex: &DexFile<'_>, reference: Reference) -> Option<TypeIdx> {
    match reference.pool {
        Pool::Type => Some(TypeIdx(reference.index)),
        Pool::Field => dex.field_id(FieldIdx(reference.index)).ok().map(|field| field.class),
        Pool::Method => dex.method_id(MethodIdx(reference.index)).ok().map(|method| method.class),
        _ => None,
    }
}

/// Returns the API level of the member with `signature` in `class`, or `None` if there is no such member.
fn find_member_level(hierarchy: &Hierarchy<'_>, class: ClassId, signature: Signature<'_>) -> Option<u32> {
    let resolution = hierarchy.resolve_signature(class, signature);
    let is_constructor = || signature.name().is_ok_and(|name| name == "<init>");
    match resolution.candidate() {
        // ART would run the constructor of a superclass, unless the class has a hidden one.
        Some(member)
            if member.class != class
                && hierarchy.member_coverage(class) == MemberCoverage::PublicApi
                && is_constructor() =>
        {
            None
        }
        Some(member) if member.class.to_platform_class().is_none() => Some(0),
        Some(_) => Some(hierarchy.find_member_api_level(class, signature).unwrap_or(0)),
        None if resolution == Resolution::Missing => None,
        None => {
            // Of some platform classes the supertypes are unknown, but they include `Object`.
            let is_object_method = signature.kind() == MemberKind::Method
                && hierarchy.declared_member(ClassId::OBJECT, signature).is_some();
            (is_object_method || !hierarchy.has_known_api(class)).then_some(0)
        }
    }
}

/// An occurrence of a type, a field or a method in a class.
#[derive(Debug, Clone, Copy)]
pub(super) struct ReferenceUse {
    pub class: ClassDefLocation,
    /// `None` for a supertype.
    pub site: Option<CodeSite>,
    pub reference: Reference,
}

/// An instruction, or the start of an exception handler.
#[derive(Debug, Clone, Copy)]
pub(super) struct CodeSite {
    pub method: MethodIdx,
    pub code: CodeOff,
    pub address: u32,
}

/// Calls `visit` for each type, field and method that the class at `location` needs at run time: its supertypes, and
/// the operands and exception types in its code. Unreadable parts are skipped, since the verifier reports them.
pub(super) fn for_each_use(
    files: &[DexFile<'_>],
    location: ClassDefLocation,
    budget: &mut LocalBudget<'_>,
    mut visit: impl FnMut(ReferenceUse),
) -> Result<()> {
    let dex = &files[location.dex_index];
    let def = &dex.class_defs()[location.class_def_index];
    let mut visit = |site, reference| visit(ReferenceUse { class: location, site, reference });
    let interfaces = dex.type_list(def.interfaces()).unwrap_or_default();
    budget.charge(2 * interfaces.len())?;
    def.superclass().into_iter().chain(interfaces.iter()).for_each(|ty| visit(None, ty.into()));
    for member in dex.class_data(def).into_iter().flatten().map_while(Result::ok) {
        let Some((offset, Ok(code))) = member.code.map(|offset| (offset, dex.code(offset))) else { continue };
        let to_site = |address| Some(CodeSite { method: MethodIdx(member.index), code: offset, address });
        let mut indirect_operands = Vec::new();
        code.instructions().for_each_index(|operand| match operand.reference.pool {
            Pool::Type | Pool::Field | Pool::Method => visit(to_site(operand.address), operand.reference),
            Pool::MethodHandle | Pool::CallSite => indirect_operands.push(operand),
            _ => {}
        });
        for operand in indirect_operands {
            for_each_handle_target(dex, operand.reference, budget, |target| {
                visit(to_site(operand.address), target)
            });
        }
        _ = code.for_each_handler(budget, |handler| {
            handler.ty.into_iter().for_each(|ty| visit(to_site(handler.address), ty.into()))
        });
        budget.charge(size_of_val(code.units()))?;
    }
    Ok(())
}

/// Calls `visit` with the member of a method handle, or of each method handle in a call site.
fn for_each_handle_target(
    dex: &DexFile<'_>,
    operand: Reference,
    budget: &mut LocalBudget<'_>,
    mut visit: impl FnMut(Reference),
) {
    let mut visit_handle = |entry: Reference| {
        if entry.pool == Pool::MethodHandle
            && let Ok(handle) = dex.method_handle(MethodHandleIdx(entry.index))
        {
            visit(handle.reference());
        }
    };
    visit_handle(operand);
    if operand.pool == Pool::CallSite
        && let Ok(values) = dex.call_site(CallSiteIdx(operand.index))
    {
        _ = values.walk(budget, |value| value.reference().into_iter().for_each(&mut visit_handle));
    }
}

/// Returns the references in the classes at `locations` that a device with `api_level` lacks, in the order of
/// `locations`.
pub(super) fn find_unavailable_references(
    hierarchy: &Hierarchy<'_>,
    locations: &[ClassDefLocation],
    api_level: u32,
) -> Result<Vec<(ReferenceUse, Availability)>> {
    let _span = tracing::debug_span!("scan_references").entered();
    let files = hierarchy.files();
    let caches = Vec::from_iter(files.iter().map(|_| OnceLock::new()));
    let create_cache = |dex: &DexFile<'_>| {
        let mut cache = PerPool::<Vec<AtomicU8>>::default();
        for pool in [Pool::Type, Pool::Field, Pool::Method] {
            cache[pool].resize_with(dex.count(pool), AtomicU8::default);
        }
        cache
    };
    let budget = Budget::new(BudgetKind::Reading, files);
    let scan_classes = |locations: &[ClassDefLocation]| {
        let (mut unavailable, mut budget) = (Vec::new(), budget.local());
        for &location in locations {
            let dex = &files[location.dex_index];
            let cache = caches[location.dex_index].get_or_init(|| create_cache(dex));
            for_each_use(files, location, &mut budget, |usage| {
                let Some(entry) = cache[usage.reference.pool].get(usage.reference.index as usize) else {
                    return;
                };
                let availability = Availability::from_cache_entry(entry.load(Relaxed)).unwrap_or_else(|| {
                    let availability = Availability::resolve(hierarchy, dex, usage.reference);
                    entry.store(availability.to_cache_entry(), Relaxed);
                    availability
                });
                if !matches!(availability, Availability::Since(level) if u32::from(level) <= api_level) {
                    unavailable.push((usage, availability));
                }
            })?;
        }
        Result::<_>::Ok(unavailable)
    };
    Ok(try_collect_ordered(locations.par_chunks(CLASSES_PER_TASK).map(scan_classes))?.concat())
}

/// A class or a member that resolves nowhere.
pub(super) struct MissingItem<'f> {
    pub item: ItemRef,
    /// The file of the first use.
    pub dex: &'f DexFile<'f>,
    /// The item's entry in the pools of `dex`.
    pub reference: Reference,
    /// The first few uses. There is at least one.
    pub uses: Vec<ReferenceUse>,
}

/// Groups the `uses` of missing items in `files`, in order of first use. The members of a missing class count as
/// that class.
pub(super) fn group_by_missing_item<'f>(
    files: &'f [DexFile<'f>],
    uses: &[(ReferenceUse, Availability)],
    budget: &Budget,
) -> Result<Vec<MissingItem<'f>>> {
    let (mut items, mut indices_by_item, mut indices_by_entry) =
        (Vec::new(), HashMap::default(), HashMap::default());
    for &(usage, availability) in uses {
        let dex = &files[usage.class.dex_index];
        let class = read_owner(dex, usage.reference).filter(|_| availability == Availability::MissingClass);
        let reference = class.map_or(usage.reference, Reference::from);
        let index = match indices_by_entry.entry((usage.class.dex_index, reference)) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => {
                let item = dex.item_ref(reference)?;
                budget.charge(item.byte_length())?;
                *entry.insert(*indices_by_item.entry(item.clone()).or_insert_with(|| {
                    items.push(MissingItem { item, dex, reference, uses: Vec::new() });
                    items.len() - 1
                }))
            }
        };
        if items[index].uses.len() < MAX_ERRORS_PER_REFERENCE {
            items[index].uses.push(usage);
        }
    }
    Ok(items)
}
