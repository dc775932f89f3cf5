//! Names for resource ids.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use dexsmith_dex::{Error, Result};
use quick_xml::events::{BytesStart, Event};

/// The names to print next to constants that are resource ids.
#[derive(Clone, Default)]
pub struct ResourceNames {
    names: foldhash::HashMap<u32, String>,
    fallback: Option<Arc<dyn Fn(u32) -> Option<String> + Send + Sync>>,
}

impl fmt::Debug for ResourceNames {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResourceNames").field("names", &self.names).finish_non_exhaustive()
    }
}

impl ResourceNames {
    /// Sets the function that names the ids which have no inserted name.
    pub fn with_fallback(self, find_name: impl Fn(u32) -> Option<String> + Send + Sync + 'static) -> Self {
        Self { fallback: Some(Arc::new(find_name)), ..self }
    }

    /// Sets the name of `id`. Characters that could end a comment or alter a terminal are escaped.
    pub fn insert(&mut self, id: u32, name: &str) {
        self.names.insert(id, dexsmith_base::escape_control_chars(name));
    }

    /// Returns the name of `id`.
    pub fn get(&self, id: u32) -> Option<Cow<'_, str>> {
        let find_fallback = || Some(dexsmith_base::escape_control_chars(self.fallback.as_ref()?(id)?).into());
        self.names.get(&id).map(Cow::from).or_else(find_fallback)
    }

    /// Adds each `<public>` element of a `public.xml`, named as `PREFIX.TYPE.NAME`.
    pub fn add_public_xml(&mut self, prefix: &str, xml: &str) -> Result<()> {
        let mut reader = quick_xml::Reader::from_str(xml);
        loop {
            let added = match reader.read_event() {
                Ok(Event::Eof) => return Ok(()),
                Ok(Event::Start(tag) | Event::Empty(tag)) if tag.name().as_ref() == "public" => {
                    self.add_element(prefix, &tag)
                }
                Ok(_) => Ok(()),
                Err(error) => Err(Error::malformed(error)),
            };
            added.map_err(|error| {
                let read = xml.bytes().take(reader.buffer_position() as usize);
                let line = 1 + read.filter(|&byte| byte == b'\n').count();
                Error::malformed(format_args!("line {line}: {}", error.message()))
            })?;
        }
    }

    fn add_element(&mut self, prefix: &str, tag: &BytesStart<'_>) -> Result<()> {
        let attribute = |name: &str| -> Result<String> {
            let found = tag.try_get_attribute(name).map_err(Error::malformed)?;
            let found =
                found.ok_or_else(|| Error::malformed(format_args!("<public> has no `{name}` attribute")))?;
            Ok(quick_xml::escape::unescape(&found.value).map_err(Error::malformed)?.into_owned())
        };
        let text = attribute("id")?;
        let id = match text.to_ascii_lowercase().strip_prefix("0x").or(text.strip_prefix('#')) {
            Some(hex) => u32::from_str_radix(hex, 16),
            None => text.parse(),
        };
        let id = id.map_err(|_| {
            Error::malformed(format_args!("{text:?} is not a resource id; write it as 0x7f010000"))
        })?;
        self.insert(id, &format!("{prefix}.{}.{}", attribute("type")?, attribute("name")?.replace('.', "_")));
        Ok(())
    }
}
