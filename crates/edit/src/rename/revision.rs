//! Applies a [`RenamePlan`] to one input file.

use dexsmith_analysis::{ClassDefLocation, Program};
use dexsmith_base::{InFile, Result};
use dexsmith_dex::{
    AccessFlags, AnnotationSetOff, CallSiteIdx, Class, DexFile, FieldIdx, MethodIdx, Mutf8, Pool, Revision,
    StringIdx, TypeIdx, Value, leb128,
};

use super::access::make_public;
use super::annotations::AnnotationRewriter;
use super::plan::RenamePlan;
use super::symbols::{MemberId, PoolToSymbolMap};

/// A DEX file or container whose pool entries point to the new names.
pub(super) struct RevisedFile {
    pub file_index: usize,
    pub bytes: Vec<u8>,
    /// The classes whose flags or annotation set change as well.
    pub changed_classes: Vec<(ClassDefLocation, Class)>,
}

impl RenamePlan<'_> {
    /// Returns the revision of the input file at `file_index`, or `None` if nothing in it changes.
    pub fn revise_file(&self, program: &Program<'_>, file_index: usize) -> Result<Option<RevisedFile>> {
        let mut file = RevisedFile { file_index, bytes: Vec::new(), changed_classes: Vec::new() };
        let mut is_changed = false;
        for (dex_index, dex) in
            program.dexes().iter().enumerate().filter(|(_, dex)| dex.file_index == file_index)
        {
            is_changed |= self.revise_dex(program, dex_index, &mut file).in_file(&dex.path)?;
        }
        Ok((is_changed || !file.changed_classes.is_empty()).then_some(file))
    }

    /// Adds the changes of one DEX to `file`. Returns true if a pool entry or an annotation changes.
    fn revise_dex(&self, program: &Program<'_>, dex_index: usize, file: &mut RevisedFile) -> Result<bool> {
        let (dex, pool_map) = (&program.files()[dex_index], &self.symbols.pool_maps[dex_index]);
        let mut bytes = std::mem::take(&mut file.bytes);
        let revise_pools = || -> Result<_> {
            if bytes.is_empty() {
                bytes.reserve(dex.bytes().len() * 3 / 2);
                bytes.extend_from_slice(dex.bytes());
            }
            let mut revision = Revision::new(*dex, bytes);
            let has_renamed_type = self.rename_types(dex, pool_map, &mut revision);
            let has_renamed_member = self.rename_members(dex, pool_map, &mut revision)?;
            Ok((revision, has_renamed_type || has_renamed_member))
        };
        let (revised_pools, annotations) =
            rayon::join(revise_pools, || AnnotationRewriter::new(self, dex, pool_map));
        let ((mut revision, has_renamed_entry), mut annotations) = (revised_pools?, annotations?);
        for (class_def_index, def) in dex.class_defs().iter().enumerate() {
            let annotation_set = annotations
                .rewrite_class(&mut revision, def)
                .map_err(|error| error.in_item(dex.item(def.ty())))?;
            let location = ClassDefLocation { dex_index, class_def_index };
            file.changed_classes
                .extend(self.update_class(program, location, annotation_set)?.map(|class| (location, class)));
        }
        file.bytes = revision.finish()?;
        Ok(has_renamed_entry || annotations.has_changes)
    }

    /// Renames the entries of the type pool. Returns true if any changes.
    fn rename_types(
        &self,
        dex: &DexFile<'_>,
        pool_map: &PoolToSymbolMap,
        revision: &mut Revision<'_>,
    ) -> bool {
        let (descriptors, mut is_changed) = (&self.symbols.descriptors, false);
        for (type_index, &ty) in dex.indices::<TypeIdx>().zip(&pool_map.types) {
            let element = self.symbols.types[ty].element;
            let Some(new_element) = self.classes.get_new_descriptor(element) else { continue };
            let brackets = &descriptors[ty][..descriptors[ty].len() - descriptors[element].len()];
            let descriptor = revision.add_string(Mutf8::new(&[brackets, new_element].concat()));
            revision.rename_type(type_index, descriptor);
            is_changed = true;
        }
        is_changed
    }

    /// Renames the entries of the field and method pools, and the call sites of lambdas. Returns true if any changes.
    fn rename_members(
        &self,
        dex: &DexFile<'_>,
        pool_map: &PoolToSymbolMap,
        revision: &mut Revision<'_>,
    ) -> Result<bool> {
        let mut name_strings = vec![None; self.symbols.names.len()];
        let mut intern_new_name = |revision: &mut Revision<'_>, member: Option<MemberId>| {
            let name = self.members.get_new_name(member?)?;
            Some(
                *name_strings[name]
                    .get_or_insert_with(|| revision.add_string(Mutf8::new(self.symbols.names[name]))),
            )
        };
        for (.., entry) in dex.member_ids() {
            match intern_new_name(revision, pool_map.get_member(entry)) {
                Some(name) if entry.pool == Pool::Field => {
                    revision.rename_field(FieldIdx(entry.index), name)?
                }
                Some(name) => revision.rename_method(MethodIdx(entry.index), name)?,
                None => {}
            }
        }
        for (call_site, &method) in dex.indices().zip(&pool_map.lambda_methods) {
            if let Some(name) = intern_new_name(revision, method) {
                revision.replace_call_site(call_site, &encode_renamed_call_site(dex, call_site, name)?)?;
            }
        }
        Ok(name_strings.iter().any(Option::is_some))
    }

    /// Returns the class at `location` with its widened flags and `annotation_set`, or `None` if neither changes.
    fn update_class(
        &self,
        program: &Program<'_>,
        location: ClassDefLocation,
        annotation_set: Option<AnnotationSetOff>,
    ) -> Result<Option<Class>> {
        let (pool_map, widening) = (&self.symbols.pool_maps[location.dex_index], &self.widening);
        let ty = pool_map
            .get_type(program.files()[location.dex_index].class_defs()[location.class_def_index].ty())?;
        let has_widened_member =
            || self.symbols.types[ty].members.iter().any(|&member| widening.members[member]);
        if annotation_set.is_none() && !widening.classes[ty] && !has_widened_member() {
            return Ok(None);
        }
        let mut class = program.class(location)?;
        class.annotations = annotation_set.or(class.annotations);
        if widening.classes[ty] {
            class.access = make_public(class.access);
        }
        let fields = class.fields.iter_mut().map(|field| (field.id.into(), &mut field.access));
        let methods = class.methods.iter_mut().map(|method| (method.id.into(), &mut method.access));
        for (entry, access) in fields.chain(methods) {
            // A private member of a shadowed definition may have the signature of a widened member.
            if !access.contains(AccessFlags::PRIVATE)
                && pool_map.get_member(entry).is_some_and(|member| widening.members[member])
            {
                *access = make_public(*access);
            }
        }
        Ok(Some(class))
    }
}

/// Encodes the array of `call_site` with `name` as its method name, which is the second value.
fn encode_renamed_call_site(dex: &DexFile<'_>, call_site: CallSiteIdx, name: StringIdx) -> Result<Vec<u8>> {
    let (mut values, mut array) = (dex.call_site(call_site)?, Vec::new());
    leb128::write_unsigned(&mut array, values.len() as u32);
    for index in 0.. {
        let Some(value) = values.next_value()? else { break };
        match index {
            1 => Value::String(name).write(&mut array),
            _ => array.extend_from_slice(&dex.bytes()[value.offset..values.offset()]),
        }
    }
    Ok(array)
}
