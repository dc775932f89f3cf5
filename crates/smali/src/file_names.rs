//! Assigns a file path to each class. The paths match baksmali's, except that they never collide and never
//! leave the output directory.

use std::borrow::Cow;
use std::path::{MAIN_SEPARATOR, PathBuf};

use dexsmith_dex::descriptor::to_internal_name;
use dexsmith_dex::{Mutf8, names};
use foldhash::HashMap;
use unicode_normalization::UnicodeNormalization;

use crate::limits::MAX_FILE_NAME_BYTES;

/// The naming restrictions of a file system.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct NamingRules {
    /// Whether names that differ only in case or in Unicode normalization are equal.
    pub is_case_insensitive: bool,
    /// Whether Windows device names, such as `aux`, and names that end in a space are invalid.
    pub has_reserved_names: bool,
    /// The maximum length in bytes of the directory part of a path. Deeper packages are omitted.
    pub max_directory_bytes: usize,
}

impl NamingRules {
    /// Restrictions that are safe on every file system.
    pub const PORTABLE: Self =
        Self { is_case_insensitive: true, has_reserved_names: true, max_directory_bytes: 512 };

    /// The restrictions of the target platform's default file system.
    pub const NATIVE: Self = Self {
        is_case_insensitive: cfg!(any(windows, target_os = "macos")),
        has_reserved_names: cfg!(windows),
        max_directory_bytes: if cfg!(target_os = "macos") {
            Self::PORTABLE.max_directory_bytes
        } else {
            3072
        },
    };
}

/// Returns the relative path of each class's file, in the order of `descriptors`.
///
/// If names collide, the class that sorts first keeps its name, and the others get the suffixes `.1`, `.2`
/// and so on. The middle of a long name is replaced by `#`. A character that is invalid in a class name
/// becomes `#` and its hex code.
///
/// ```
/// use dexsmith_dex::Mutf8;
/// use dexsmith_smali::file_names::{NamingRules, assign_file_names};
///
/// let paths = assign_file_names(&[b"Lo/a;", b"Lo/A;"].map(|name| Mutf8::new(name)), NamingRules::PORTABLE);
/// assert_eq!(paths, ["o/a.1.smali", "o/A.smali"].map(std::path::Path::new));
/// ```
pub fn assign_file_names(descriptors: &[Mutf8<'_>], naming: NamingRules) -> Vec<PathBuf> {
    let mut order: Vec<_> = (0..descriptors.len()).collect();
    order.sort_by_key(|&index| descriptors[index]);
    let mut tree = DirectoryTree { naming, directories: HashMap::default(), name_counts: HashMap::default() };
    tree.name_counts.reserve(descriptors.len());
    let mut paths = vec![PathBuf::new(); descriptors.len()];
    for index in order {
        paths[index] = tree.add_class(descriptors[index].as_bytes()).into();
    }
    paths
}

/// The names assigned so far. Directories have sequential ids, and the root's id is zero.
struct DirectoryTree<'a> {
    naming: NamingRules,
    /// Maps a parent directory id and a package name to the id and name of the package's directory.
    directories: HashMap<(usize, &'a [u8]), (usize, String)>,
    /// Maps a directory id and a name to the number of entries that requested that name.
    name_counts: HashMap<(usize, String), u32>,
}

impl<'a> DirectoryTree<'a> {
    fn add_class(&mut self, descriptor: &'a [u8]) -> String {
        let internal_name = to_internal_name(Mutf8::new(descriptor)).map(Mutf8::as_bytes);
        let mut parts = internal_name.unwrap_or(descriptor).split(|&byte| byte == b'/');
        let class = parts.next_back().unwrap_or_default();
        let (mut parent, mut path) = (0, String::with_capacity(descriptor.len() + ".smali".len()));
        for package in parts {
            if !self.directories.contains_key(&(parent, package)) {
                let directory = (self.directories.len() + 1, self.reserve_name(parent, package, ""));
                self.directories.insert((parent, package), directory);
            }
            let (directory, name) = &self.directories[&(parent, package)];
            if path.len() + name.len() >= self.naming.max_directory_bytes {
                break;
            }
            parent = *directory;
            path.push_str(name);
            path.push(MAIN_SEPARATOR);
        }
        path + &self.reserve_name(parent, class, ".smali")
    }

    /// Reserves a unique name in `directory`. Only suffixes and extensions contain dots, so a suffix cannot
    /// cause a new collision.
    fn reserve_name(&mut self, directory: usize, part: &[u8], extension: &str) -> String {
        let stem = escape_invalid_chars(part);
        let is_reserved = self.naming.has_reserved_names
            && (is_device_name(&stem) || (extension.is_empty() && stem.ends_with(' ')));
        let mut name = truncate_middle([&*stem, if is_reserved { "#" } else { "" }, extension].concat());
        let key = if self.naming.is_case_insensitive { fold_case(&name) } else { name.clone() };
        let previous_count = self.name_counts.entry((directory, key)).or_default();
        if *previous_count > 0 {
            name.insert_str(name.len() - extension.len(), &format!(".{previous_count}"));
        }
        *previous_count += 1;
        name
    }
}

/// Escapes the characters of `part` that are invalid in a class name. The result contains no dot, separator
/// or control character, so it cannot leave its directory.
fn escape_invalid_chars(part: &[u8]) -> Cow<'_, str> {
    if names::is_simple_name(part) {
        return Mutf8::new(part).to_str_lossy();
    }
    let mut name = String::from(if part.is_empty() { "#" } else { "" });
    for c in Mutf8::new(part).to_str_lossy().chars() {
        if names::is_name_char(c) { name.push(c) } else { name += &format!("#{:02x}", u32::from(c)) }
    }
    name.into()
}

fn is_device_name(stem: &str) -> bool {
    let name = stem.trim_end_matches(' ').to_ascii_uppercase();
    let port = name.strip_prefix("COM").or(name.strip_prefix("LPT")).and_then(|rest| rest.parse().ok());
    matches!(port, Some('1'..='9' | '¹' | '²' | '³'))
        || matches!(&*name, "CON" | "PRN" | "AUX" | "NUL" | "CONIN$" | "CONOUT$")
}

/// Replaces characters from the middle of `name` outwards with one `#`, until it fits in
/// [`MAX_FILE_NAME_BYTES`].
fn truncate_middle(name: String) -> String {
    if name.len() <= MAX_FILE_NAME_BYTES {
        return name;
    }
    let starts: Vec<_> = name.char_indices().map(|(start, _)| start).chain([name.len()]).collect();
    let count = starts.len() - 1;
    let (mut head, mut tail) = (count / 2, count / 2 + 1);
    let mut from_tail = count % 2 == 0;
    while starts[head] + "#".len() + name.len() - starts[tail] > MAX_FILE_NAME_BYTES {
        if from_tail {
            tail += 1
        } else {
            head -= 1
        }
        from_tail = !from_tail;
    }
    [&name[..starts[head]], "#", &name[starts[tail]..]].concat()
}

/// Returns a key that is equal for any two names that Windows or macOS treats as the same.
fn fold_case(name: &str) -> String {
    if name.is_ascii() {
        return name.to_ascii_lowercase();
    }
    let visible = name.nfd().filter(|c| !matches!(c, '\u{206a}'..='\u{206f}' | '\u{feff}'));
    visible
        .flat_map(char::to_lowercase)
        .flat_map(char::to_uppercase)
        .flat_map(char::to_lowercase)
        .nfd()
        .collect()
}
