//! Selectors that name resources.

use std::fmt;
use std::str::FromStr;

use dexsmith_base::Quoted;
use dexsmith_dex::Mutf8Buf;

use super::glob::Glob;
use crate::{Error, ErrorKind, Result};

/// Selects resources by name or by ID.
///
/// | Selector | Selects |
/// |---|---|
/// | `@string/ok`, `string/ok` or `R.string.ok` | The app's resource |
/// | `@android:string/ok` or `android.R.string.ok` | The framework's resource |
/// | `@*/login*` | The app's resources whose names match; `*` is a wildcard |
/// | `0x7f0e0001` or `@0x7f0e0001` | The resource with that ID |
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ResourceSelector {
    text: String,
    target: Target,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Target {
    Id(u32),
    Name {
        is_framework: bool,
        type_name: Glob,
        name: Glob,
        /// Whether `name` is that of a field of `R`, which has underscores in place of dots.
        is_field_name: bool,
    },
}

impl ResourceSelector {
    /// Returns the ID, if the selector is one.
    pub fn as_id(&self) -> Option<u32> {
        match self.target {
            Target::Id(id) => Some(id),
            Target::Name { .. } => None,
        }
    }

    /// Returns true if the selector names the framework's resources.
    pub fn is_framework(&self) -> bool {
        match self.target {
            Target::Id(id) => id >> 24 == 1,
            Target::Name { is_framework, .. } => is_framework,
        }
    }

    /// Returns true if the selector matches the resource `id`, which is named `type_name/name`.
    pub fn matches(&self, id: u32, type_name: &str, name: &str) -> bool {
        let matches = |glob: &Glob, text: &str| glob.matches(Mutf8Buf::from(text).as_mutf8());
        match &self.target {
            Target::Id(selected_id) => id == *selected_id,
            Target::Name { is_framework, type_name: type_glob, name: name_glob, is_field_name } => {
                (!is_framework || id >> 24 == 1)
                    && matches(type_glob, type_name)
                    && (matches(name_glob, name)
                        || *is_field_name && matches(name_glob, &name.replace('.', "_")))
            }
        }
    }
}

impl FromStr for ResourceSelector {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let body = text.strip_prefix(['@', '?']).unwrap_or(text).trim_start_matches('+');
        let parse_id = |text: &str| u32::from_str_radix(text.strip_prefix("0x")?, 16).ok();
        let framework_body = body.strip_prefix("android:").or_else(|| body.strip_prefix("android."));
        let (is_framework, body) = (framework_body.is_some(), framework_body.unwrap_or(body));
        let field = body.strip_prefix("R.").and_then(|field| field.split_once('.'));
        let target = match (parse_id(body), field.or_else(|| body.split_once('/'))) {
            (Some(id), _) => Target::Id(id),
            // Source text replaces an invalid or duplicate name.
            (_, Some((_, name))) if let Some(id) = name.strip_prefix("renamed_").and_then(parse_id) => {
                Target::Id(id)
            }
            (_, Some((type_name, name))) if !type_name.is_empty() && !name.is_empty() => Target::Name {
                is_framework,
                type_name: Glob::new(type_name),
                name: Glob::new(name),
                is_field_name: field.is_some(),
            },
            _ => {
                let error = Error::new(ErrorKind::Source, format_args!("{} is not a resource", Quoted(text)));
                return Err(error.with_help("write a type and a name, as in `@string/app_name`, or an ID"));
            }
        };
        Ok(Self { text: text.to_owned(), target })
    }
}

impl fmt::Display for ResourceSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
