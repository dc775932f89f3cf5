//! Finds the references to old names that a rename cannot rewrite.

use dexsmith_analysis::Program;
use dexsmith_base::{Result, try_collect_ordered};
use dexsmith_dex::{DexFile, Mutf8, Pool, StringIdx, Value};
use foldhash::HashMap;
use rayon::prelude::*;

use super::classes::to_descriptor;
use super::natives::list_jni_classes;
use super::plan::RenamePlan;
use super::reflection::StringEdit;
use super::{ExternalClassNames, StaleReference};

const STRINGS_PER_TASK: usize = 4096;

impl RenamePlan<'_> {
    pub fn find_stale_references(
        &self,
        program: &Program<'_>,
        external_names: &ExternalClassNames,
    ) -> Vec<StaleReference> {
        let mut references = Vec::from_iter(self.find_stale_native_methods());
        let renamed_members =
            (0..self.symbols.members.len()).filter(|&member| self.members.get_new_name(member).is_some());
        for member in
            renamed_members.filter(|&member| self.reflection.may_be_looked_up(&self.symbols, member))
        {
            let message = "may be looked up by reflection under this name";
            references.push(StaleReference::new(self.symbols.format_member(member), message));
        }
        for (entry, class) in &external_names.resources {
            if self.find_new_java_name(class).is_some() {
                references.push(StaleReference::new(entry, format_args!("names the class {class}")));
            }
        }
        let has_renamed_class =
            (0..self.symbols.types.len()).any(|ty| self.classes.get_new_descriptor(ty).is_some());
        for (dex_index, dex) in program.dexes().iter().enumerate() {
            let mut strings = self.find_class_name_strings(&dex.file);
            self.remove_rewritten_strings(&dex.file, dex_index, &mut strings);
            references.extend(strings.into_iter().filter_map(|string| dex.file.string(string).ok()).map(
                |name| {
                    StaleReference::new(
                        &dex.name,
                        format_args!("contains the string \"{name}\", which reflection may use"),
                    )
                },
            ));
            if has_renamed_class && dex.file.find_type(Mutf8::new(b"Lkotlin/Metadata;")).is_some() {
                let message = "contains Kotlin metadata, from which Kotlin reflection reads the old names";
                references.push(StaleReference::new(&dex.name, message));
            }
        }
        references
    }

    /// Returns the native methods whose JNI name or signature changes.
    fn find_stale_native_methods(&self) -> impl Iterator<Item = StaleReference> {
        let symbols = &self.symbols;
        (0..symbols.members.len()).filter_map(move |member| {
            let is_stale = list_jni_classes(symbols, member)?
                .any(|ty| self.classes.get_new_descriptor(ty).is_some())
                || self.members.get_new_name(member).is_some();
            let message = "is native, and its library binds it by the old names";
            is_stale.then(|| StaleReference::new(symbols.format_member(member), message))
        })
    }

    /// Returns the strings of `dex` that equal the old name of a renamed class. A name without a package is
    /// ignored, because it is more likely to be an unrelated word.
    fn find_class_name_strings(&self, dex: &DexFile<'_>) -> Vec<StringIdx> {
        let is_old_class_name = |text: Mutf8<'_>| {
            let text = text.as_bytes();
            // Descriptors are numerous, and the type pool accounts for them.
            !text.ends_with(b";")
                && memchr::memchr2(b'.', b'/', text).is_some()
                && self.classes.find_new_descriptor(&to_descriptor(text)).is_some()
        };
        let indices = (0..dex.count(Pool::String) as u32).into_par_iter().with_min_len(STRINGS_PER_TASK);
        indices.map(StringIdx).filter(|&index| dex.string(index).is_ok_and(is_old_class_name)).collect()
    }

    /// Removes those of the sorted `strings` of the DEX at `dex_index` that no instruction and no static field has
    /// once the reflective constants are rewritten.
    fn remove_rewritten_strings(&self, dex: &DexFile<'_>, dex_index: usize, strings: &mut Vec<StringIdx>) {
        let mut rewrite_counts = HashMap::<StringIdx, isize>::default();
        for (edited_dex_index, string) in self.string_edits.iter().map(StringEdit::get_old_string) {
            if edited_dex_index == dex_index && strings.binary_search(&string).is_ok() {
                *rewrite_counts.entry(string).or_default() += 1;
            }
        }
        if rewrite_counts.is_empty() {
            return;
        }
        let list_uses = |class_def_index| -> Result<Vec<StringIdx>> {
            let (class, mut uses) = (dex.class(class_def_index)?, Vec::new());
            let mut add_use = |string| uses.extend(strings.binary_search(&string).map(|_| string));
            for value in class.fields.iter().filter_map(|field| dex.value(field.value?).ok()) {
                if let Value::String(string) = value.token {
                    add_use(string);
                }
            }
            for code in class.methods.iter().filter_map(|method| dex.code(method.code?).ok()) {
                self.budget.charge_if_large(size_of_val(code.units()))?;
                code.instructions().for_each_index(|operand| {
                    if operand.reference.pool == Pool::String {
                        add_use(StringIdx(operand.reference.index));
                    }
                });
            }
            Ok(uses)
        };
        // Linking reports a malformed class. Until then, every string counts as used.
        let Ok(uses) = try_collect_ordered((0..dex.class_defs().len()).into_par_iter().map(list_uses)) else {
            return;
        };
        for string in uses.into_iter().flatten() {
            rewrite_counts.entry(string).and_modify(|count| *count -= 1);
        }
        strings.retain(|string| rewrite_counts.get(string) != Some(&0));
    }
}
