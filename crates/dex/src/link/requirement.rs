//! Finds the DEX version that new content requires.

use rayon::prelude::*;

use crate::{
    AccessFlags, Class, DexFile, FieldIdx, Marker, Method, MethodIdx, Mutf8, Pool, Reference, Result,
    SourceId, TypeIdx, Version, names,
};

/// A feature that DEX 035 lacks, and the location of its use.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Requirement {
    /// The first version that supports the feature.
    pub version: Version,
    /// The feature's name, such as `invoke-polymorphic`.
    pub feature: String,
    /// The index of the class that uses the feature.
    pub class_index: usize,
    /// The index of the method in that class, if the use is in a method.
    pub method_index: Option<usize>,
    /// The address of the instruction, if the use is an instruction.
    pub address: Option<u32>,
}

/// Returns the first use of the newest feature in the parts of `classes` whose source satisfies `is_new`, or
/// `None` if DEX 035 suffices.
///
/// An interface method with code requires 037, although some older files contain one. `had_code` receives the
/// class index and such a method, and returns whether the input had it already.
pub fn required_version(
    sources: &[DexFile<'_>],
    classes: &[Class],
    is_new: impl Fn(SourceId) -> bool + Sync,
    had_code: impl Fn(usize, &Method) -> bool + Sync,
) -> Result<Option<Requirement>> {
    let (in_methods, in_pools) = rayon::join(
        || {
            let per_class = classes.par_iter().enumerate().map(|(class_index, class)| {
                find_method_requirement(sources, class_index, class, &is_new, &had_code)
            });
            per_class.filter_map(Result::transpose).collect::<Vec<_>>()
        },
        || find_pool_requirement(sources, classes, &is_new),
    );
    let found = in_methods.into_iter().chain(in_pools.transpose());
    found.into_iter().try_fold(None, |newest, next| Ok(select_newer(newest, next?)))
}

fn select_newer(current: Option<Requirement>, next: Requirement) -> Option<Requirement> {
    current.filter(|current| current.version >= next.version).or(Some(next))
}

fn find_method_requirement(
    sources: &[DexFile<'_>],
    class_index: usize,
    class: &Class,
    is_new: impl Fn(SourceId) -> bool,
    had_code: impl Fn(usize, &Method) -> bool,
) -> Result<Option<Requirement>> {
    let mut newest = None;
    for (method_index, method) in class.methods.iter().enumerate() {
        let Some(code) = method.code else { continue };
        let mut require = |version, feature: &str, address| {
            let next = Requirement {
                version,
                feature: feature.into(),
                class_index,
                method_index: Some(method_index),
                address,
            };
            newest = select_newer(newest.take(), next);
        };
        let dex = &sources[method.source.index()];
        if class.access.contains(AccessFlags::INTERFACE)
            && !had_code(class_index, method)
            && dex.string(dex.method_id(method.id)?.name)? != "<clinit>"
        {
            require(Version::V037, "an interface method with code", None);
        }
        if is_new(method.code_source) {
            sources[method.code_source.index()].code(code)?.instructions().for_each_index(|operand| {
                if operand.opcode.min_version() > Version::V035 {
                    require(operand.opcode.min_version(), operand.opcode.mnemonic(), Some(operand.address));
                }
            });
        }
    }
    Ok(newest)
}

/// Pools rarely contain a newer feature, so classes are traversed only for the sources whose pools do.
fn find_pool_requirement(
    sources: &[DexFile<'_>],
    classes: &[Class],
    is_new: impl Fn(SourceId) -> bool + Sync,
) -> Result<Option<Requirement>> {
    let has_newer_feature = |dex: &DexFile<'_>| {
        let pools = [Pool::MethodHandle, Pool::Type, Pool::Field, Pool::Method].into_iter();
        let mut entries =
            pools.flat_map(|pool| (0..dex.count(pool) as u32).map(move |index| Reference { pool, index }));
        entries.any(|entry| find_entry_requirement(dex, entry).is_some())
    };
    let mut in_use = vec![false; sources.len()];
    classes.iter().flat_map(Class::sources).for_each(|source| in_use[source.index()] = true);
    let is_candidate = |(source, dex): (usize, _)| {
        in_use[source] && is_new(SourceId(source as u32)) && has_newer_feature(dex)
    };
    let candidates: Vec<bool> = sources.par_iter().enumerate().map(is_candidate).collect();
    if !candidates.contains(&true) {
        return Ok(None);
    }
    let mut marker = Marker::for_sources(sources, |source| candidates[source.index()]);
    let mut newest = None;
    for (class_index, class) in classes.iter().enumerate() {
        marker.mark_class(class, |source, entry| {
            if let Some((version, feature)) = find_entry_requirement(&sources[source.index()], entry) {
                let next = Requirement { version, feature, class_index, method_index: None, address: None };
                newest = select_newer(newest.take(), next);
            }
        })?;
    }
    Ok(newest)
}

fn find_entry_requirement(
    dex: &DexFile<'_>,
    Reference { pool, index }: Reference,
) -> Option<(Version, String)> {
    let name: Mutf8<'_> = match pool {
        Pool::String | Pool::Proto => return None,
        Pool::MethodHandle | Pool::CallSite => return Some((Version::V038, format!("a {pool}"))),
        Pool::Type => dex.descriptor(TypeIdx(index)).ok()?,
        Pool::Field => dex.string(dex.field_id(FieldIdx(index)).ok()?.name).ok()?,
        Pool::Method => dex.string(dex.method_id(MethodIdx(index)).ok()?.name).ok()?,
    };
    // Java names are at most 65,535 bytes long. Many members can share one name, so the scan of a longer name
    // is truncated.
    let name = Mutf8::new(&name.as_bytes()[..name.as_bytes().len().min(1 << 16)]);
    match names::get_min_version(name) {
        Version::V035 => None,
        version @ Version::V040 => Some((version, format!("the space in the name `{name}`"))),
        version => Some((version, format!("the punctuation in the name `{name}`"))),
    }
}
