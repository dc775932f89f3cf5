//! The digest that each file of a tree had when it was decoded.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Write;
use std::io::ErrorKind::NotFound;
use std::path::Path;

use dexsmith_base::Source;
use twox_hash::XxHash3_128;

use super::{INDEX_PATH, METADATA_PATH};
use crate::{Error, Result};

/// The first line of the index. The number changes whenever a tree would be built differently.
const FORMAT_LINE: &str = "dexsmith tree format 1";

/// The digest of each file, by its path in the tree.
#[derive(Default)]
pub struct Index(pub BTreeMap<String, u128>);

impl Index {
    /// Reads the index of the tree at `root`. Returns `None` if it has none, because Apktool wrote it.
    pub fn read(root: &Path) -> Result<Option<Self>> {
        let path = root.join(INDEX_PATH);
        let bytes = match std::fs::read(&path) {
            Err(error) if error.kind() == NotFound => return Ok(None),
            bytes => bytes.map_err(|error| Error::io(&path, error))?,
        };
        let source = Source::decode("", &bytes);
        let mut lines = source.text().lines();
        if lines.next() != Some(FORMAT_LINE) {
            let error = Error::malformed("the tree has a format that this version does not know");
            return Err(error.in_file(path.display()).with_help("build it with the version that decoded it"));
        }
        let parse_line = |(line_number, line): (usize, &str)| {
            let entry = line
                .split_once(' ')
                .and_then(|(digest, name)| Some((name.to_owned(), u128::from_str_radix(digest, 16).ok()?)));
            entry.ok_or_else(|| {
                Error::malformed(format_args!("line {line_number} is not a digest and a path"))
                    .in_file(path.display())
            })
        };
        (2..).zip(lines).map(parse_line).collect::<Result<_>>().map(|digests| Some(Self(digests)))
    }

    pub fn to_text(&self) -> String {
        let mut text = format!("{FORMAT_LINE}\n");
        self.0.iter().for_each(|(path, digest)| _ = writeln!(text, "{digest:032x} {path}"));
        text
    }
}

/// Returns the digest of the file `path`. That of source text ignores its encoding and its line endings, which
/// editors and version control change.
pub fn compute_digest(path: &str, content: &[u8]) -> u128 {
    let is_compiled_xml = path.ends_with(".xml")
        && !path.starts_with("res/raw")
        && (path.starts_with("res/") || !path.contains('/'));
    let is_source = is_compiled_xml || path == METADATA_PATH || path.starts_with("smali");
    let may_differ =
        || content.first().is_some_and(|&byte| byte >= 0xef) || memchr::memchr(b'\r', content).is_some();
    let mut content = Cow::Borrowed(content);
    if is_source && may_differ() {
        let source = Source::decode("", &content);
        if !source.is_lossy() && !source.text().contains('\0') {
            content = source.text().replace("\r\n", "\n").into_bytes().into();
        }
    }
    XxHash3_128::oneshot(&content)
}
