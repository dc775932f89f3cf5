//! Repairs the corruption that memory dumps and hex editors cause in a DEX file, in place and without moving
//! any item.
//!
//! The map duplicates the header's information and can be found without it, so it is used to restore the
//! header; a lost map is rebuilt from the header instead. The actual ends of the sections then restore the sizes, and the checksums are recomputed last.

mod editor;
mod gaps;
mod header;
mod map;
mod sizes;
mod version;

use std::borrow::Cow;
use std::mem::offset_of;

use dexsmith_base::Diagnostic;
use dexsmith_dex::raw::Header;
use dexsmith_dex::{DexFile, Error, Result, Version, adler32, detect_unsupported_format, sha1};

pub use editor::Change;
use editor::Editor;

use crate::{MAX_CONTAINER_MEMBERS, check_structure};

/// The result of [`repair`].
#[derive(Debug, Clone)]
pub struct RepairedDex {
    /// The repaired file.
    pub bytes: Vec<u8>,
    /// The changes, sorted by offset. It is empty if no repair was needed or possible.
    pub changes: Vec<Change>,
    /// The findings of the structure check on the repaired file.
    pub remaining: Vec<Diagnostic>,
}

impl RepairedDex {
    /// Whether Android would load the result.
    pub fn is_valid(&self) -> bool {
        !self.remaining.iter().any(Diagnostic::is_error)
    }
}

/// The result of [`recover_header`].
#[derive(Debug, Clone)]
pub struct RecoveredDex<'a> {
    /// The bytes to parse. They are borrowed unless a field had to change. The checksums are not updated.
    pub bytes: Cow<'a, [u8]>,
    /// The malformed fields, as the first changes that [`repair`] would make. It is empty for a valid file.
    pub fixes: Vec<Change>,
    /// True if the map was missing or truncated, so that `bytes` has a new one, or none if it could not be rebuilt.
    pub had_no_map: bool,
}

/// Restores the magic, header fields, map, sizes, padding and checksums of a DEX file or container, and leaves
/// valid fields unchanged. Fails only if `bytes` is not recognizable as a DEX file, or ends inside the
/// header.
///
/// ```
/// # let good = dexsmith_dex::build_dex(&dexsmith_dex::Interner::default())?;
/// let mut dumped = good.clone();
/// dumped[..0x70].fill(0);
/// dumped.resize(4096, 0);
///
/// let repaired = dexsmith_verify::repair(&dumped)?;
/// assert!(repaired.is_valid());
/// assert_eq!(repaired.bytes, good);
/// # Ok::<(), dexsmith_dex::Error>(())
/// ```
pub fn repair(bytes: &[u8]) -> Result<RepairedDex> {
    let _span = tracing::debug_span!("repair", size = bytes.len()).entered();
    let repaired = repair_with_mode(bytes, RepairMode::Full)?;
    if repaired.is_valid() || bytes.first_chunk().and_then(Version::from_magic).is_some() {
        return Ok(repaired);
    }
    // Old compilers emitted default methods in version 035 files, whose other rules are also less strict.
    Ok(repair_with_mode(bytes, RepairMode::FullAs035).ok().filter(RepairedDex::is_valid).unwrap_or(repaired))
}

fn repair_with_mode(bytes: &[u8], mode: RepairMode) -> Result<RepairedDex> {
    let mut editor = Editor::new(bytes);
    let members = restore_headers(&mut editor, mode)?;
    gaps::clear_gaps(&mut editor);
    for start in members {
        // The checksums of a truncated file cannot be computed, and the old ones may still identify the
        // complete file.
        if let Some(signature) = get_checksummed_bytes(&editor, start).map(sha1) {
            editor.set_signature(start + offset_of!(Header, signature), signature);
            let checksum = get_checksummed_bytes(&editor, start).map_or(0, adler32);
            editor.set_u32(start + offset_of!(Header, checksum), "checksum", checksum as usize);
        }
    }
    let (bytes, changes) = editor.finish();
    Ok(RepairedDex { remaining: check_structure(&bytes), bytes: bytes.into_owned(), changes })
}

/// Detects the header corruption that [`repair`] fixes, and returns bytes that can be parsed. For a valid
/// file it costs one Adler-32. It fails in the same cases as [`repair`].
///
/// A well-formed magic with an unknown version is not treated as corruption, and is left for the reader to
/// reject.
pub fn recover_header(bytes: &[u8]) -> Result<RecoveredDex<'_>> {
    let mut editor = Editor::new(bytes);
    for start in restore_headers(&mut editor, RepairMode::Quick)? {
        if let Some(checksum) = get_checksummed_bytes(&editor, start).map(adler32) {
            editor.record_change(start + offset_of!(Header, checksum), "checksum", checksum as usize);
        }
    }
    let (had_no_map, (bytes, fixes)) = (editor.had_no_map, editor.finish());
    Ok(RecoveredDex { bytes, fixes, had_no_map })
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum RepairMode {
    /// Traverses the sections only if the header is inconsistent.
    Quick,
    Full,
    /// Like `Full`, but assumes version 035 for an erased version, regardless of the contents.
    FullAs035,
}

/// Restores each member's header except for the checksums, and returns the header offsets.
fn restore_headers(editor: &mut Editor<'_>, mode: RepairMode) -> Result<Vec<usize>> {
    let bytes = editor.bytes();
    if let Some(format) = detect_unsupported_format(bytes) {
        return Err(Error::malformed_at(
            0,
            format_args!("this is {format}; use the app's APK or its own DEX files"),
        ));
    }
    let mut map = header::find_map(bytes, 0);
    if map.is_none() && !bytes.starts_with(b"dex\n") {
        return Err(Error::malformed_at(0, "not a DEX file: it has neither a DEX's header nor its map"));
    }
    DexFile::parse_lenient(bytes, 0)?;
    map = map.or_else(|| map::rebuild_map(editor, 0));
    if map.is_none() && mode == RepairMode::Quick {
        map::discard_truncated_map(editor);
    }
    let mut members = vec![0];
    while let (Some(&start), Some(map_offset)) = (members.last(), map) {
        let is_container = header::restore_header(editor, start, map_offset, mode);
        let next = is_container.then(|| find_or_rebuild_next_member(editor, start)).flatten();
        map = next.map(|(_, map)| map);
        match next {
            Some(_) if members.len() == MAX_CONTAINER_MEMBERS => return Ok(members),
            Some((next, _)) => members.push(next),
            // Restoring the sizes now would drop that member from the container.
            None if is_container && header::precedes_a_header(editor.bytes(), start) => {}
            None => sizes::restore_sizes(editor, &members, mode),
        }
    }
    Ok(members)
}

/// Returns the offsets of the header that follows the container member at `start`, and of its map.
fn find_or_rebuild_next_member(editor: &mut Editor<'_>, start: usize) -> Option<(usize, usize)> {
    header::find_next_member(editor.bytes(), start).or_else(|| {
        let next = DexFile::parse_lenient(editor.bytes(), start).ok()?.next_member().ok()??;
        Some((next, map::rebuild_map(editor, next)?))
    })
}

/// Returns the bytes that a member's checksums cover, unless the member is truncated.
fn get_checksummed_bytes<'e>(editor: &'e Editor<'_>, start: usize) -> Option<&'e [u8]> {
    let dex = DexFile::parse_lenient(editor.bytes(), start).ok()?;
    let size = dex.header().file_size.get() as usize;
    Some(dex.own_bytes()).filter(|bytes| bytes.len() == size && size >= size_of::<Header>())
}
