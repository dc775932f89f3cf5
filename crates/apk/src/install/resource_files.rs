//! Checks changed entries against the resource table, which refers to files by their entry names.

use dexsmith_base::{Diagnostic, Rule};
use foldhash::HashSet;

use super::AppApk;
use crate::limits::{MAX_INSTALL_FINDINGS, MAX_XML_SIZE};
use crate::res::RESOURCES;
use crate::res::table::Table;
use crate::res::xml::Document;
use crate::{MANIFEST, Result};

/// Returns a finding for each change of `apk` that makes a resource unreadable.
pub fn check_changes<B: AsRef<[u8]>>(apk: &AppApk<'_, B>) -> Vec<Diagnostic> {
    let is_resource =
        |name: &str| name != MANIFEST && !name.starts_with("assets/") && !name.starts_with("lib/");
    let (mut findings, mut removed_names) = (Vec::new(), HashSet::default());
    for (name, content) in apk.changes.iter().filter(|(name, _)| is_resource(name)) {
        let problem = match content {
            Some(content) if name == RESOURCES => {
                Table::parse(content).err().map(|error| error.message().to_owned())
            }
            None if name == RESOURCES => {
                has_resources(apk).then(|| "the app's resources cannot be loaded without this entry".into())
            }
            Some(content) if name.ends_with(".xml") => check_xml(apk, name, content),
            Some(_) => None,
            None => {
                removed_names.insert(name);
                None
            }
        };
        findings.extend(
            problem.map(|problem| apk.locate_in_entry(name, Diagnostic::error(Rule::ResourceFile, problem))),
        );
    }
    let message = "the resource table still refers to this removed entry, so loading it throws Resources.NotFoundException";
    for name in find_referenced_names(apk, removed_names).unwrap_or_default() {
        let finding = Diagnostic::warning(Rule::ResourceFile, message)
            .with_help("replace the file instead of removing it");
        findings.push(apk.locate_in_entry(name, finding));
    }
    findings.truncate(MAX_INSTALL_FINDINGS);
    findings
}

/// Returns true if the input's resource table has a package.
fn has_resources<B: AsRef<[u8]>>(apk: &AppApk<'_, B>) -> bool {
    let bytes = apk.archive.entry(RESOURCES).and_then(|entry| apk.archive.read(entry).ok());
    bytes.is_some_and(|bytes| Table::parse(&bytes).is_ok_and(|table| table.has_package()))
}

/// Describes the problem if the entry `name` is binary XML in the input, and its new `content` is not.
fn check_xml<B: AsRef<[u8]>>(apk: &AppApk<'_, B>, name: &str, content: &[u8]) -> Option<String> {
    let error = Document::parse(content).err()?;
    let entry = apk.archive.entry(name).filter(|entry| entry.size() <= MAX_XML_SIZE)?;
    Document::parse(&apk.archive.read(entry).ok()?).ok()?;
    Some(format!(
        "Android reads this entry as compiled XML, but its new content is malformed: {}",
        error.message()
    ))
}

/// Returns those of `names` that the resource table contains as values.
fn find_referenced_names<'n, B: AsRef<[u8]>>(
    apk: &AppApk<'_, B>,
    mut names: HashSet<&'n str>,
) -> Result<Vec<&'n str>> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let bytes = apk.archive.read_after(apk.changes, RESOURCES)?.unwrap_or_default();
    let strings = Table::parse(&bytes)?.strings;
    Ok((0..strings.len()).filter_map(|index| names.take(&*strings.get_name(index)?)).collect())
}
