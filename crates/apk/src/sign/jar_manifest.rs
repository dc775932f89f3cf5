//! The syntax of `MANIFEST.MF` and of `.SF` files. Values are bytes, because entry names need not be valid UTF-8.

use std::borrow::Cow;

const MAX_LINE_LENGTH: usize = 70;
/// The longest sequence that Android accepts as one character of an entry name, in bytes.
const MAX_CHARACTER_SIZE: usize = 6;

/// Consecutive attributes, with the empty line that ends them. A signature file contains digests of these bytes.
#[derive(Clone, Copy)]
pub struct Section<'a>(pub &'a [u8]);

/// Formats `attributes` as a section. Long lines are wrapped at a character boundary, and continuation lines start
/// with a space.
pub fn format_section(attributes: &[(&str, &[u8])]) -> Vec<u8> {
    let mut text = Vec::new();
    for (name, value) in attributes {
        let line = [name.as_bytes(), b": ", value].concat();
        let mut rest = &line[..];
        while rest.len() > MAX_LINE_LENGTH {
            let mut indices = (0..=MAX_LINE_LENGTH).rev().take(MAX_CHARACTER_SIZE);
            let boundary = indices.find(|&index| rest[index] & 0xc0 != 0x80);
            let (head, tail) = rest.split_at(boundary.unwrap_or(MAX_LINE_LENGTH));
            text.extend_from_slice(head);
            text.extend_from_slice(b"\r\n ");
            rest = tail;
        }
        text.extend_from_slice(rest);
        text.extend_from_slice(b"\r\n");
    }
    text.extend_from_slice(b"\r\n");
    text
}

/// Yields the main section of `file`, and then the section of each entry.
pub fn parse_sections(mut file: &[u8]) -> impl Iterator<Item = Section<'_>> {
    std::iter::from_fn(move || {
        let start = &file[file.iter().position(|byte| !matches!(byte, b'\r' | b'\n'))?..];
        file = start;
        while take_line(&mut file).is_some_and(|line| !line.is_empty()) {}
        Some(Section(&start[..start.len() - file.len()]))
    })
}

/// Removes a line from the front of `bytes`, and returns it without its CR, LF or CR LF.
fn take_line<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    if bytes.is_empty() {
        return None;
    }
    let (line, rest) = bytes.split_at(memchr::memchr2(b'\r', b'\n', bytes).unwrap_or(bytes.len()));
    *bytes = rest.strip_prefix(b"\r\n").or(rest.get(1..)).unwrap_or_default();
    Some(line)
}

impl<'a> Section<'a> {
    /// Returns the name of the entry that the section describes, which must be its first attribute.
    pub fn read_name(self) -> Option<Vec<u8>> {
        strip_attribute_name(&self.read_attributes().next()?, "Name").map(Vec::from)
    }

    /// Returns the value of the first attribute called `name`, in any case.
    pub fn find_attribute(self, name: &str) -> Option<String> {
        let decode = |value: &[u8]| String::from_utf8_lossy(value).into_owned();
        self.read_attributes().find_map(|attribute| strip_attribute_name(&attribute, name).map(decode))
    }

    /// Yields each `name: value`, joined with its continuation lines.
    fn read_attributes(self) -> impl Iterator<Item = Cow<'a, [u8]>> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let mut attribute = Cow::from(take_line(&mut rest)?);
            while rest.starts_with(b" ") {
                attribute.to_mut().extend_from_slice(&take_line(&mut rest)?[1..]);
            }
            Some(attribute)
        })
    }
}

fn strip_attribute_name<'a>(attribute: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let (_, rest) = attribute
        .split_at_checked(name.len())
        .filter(|(head, _)| head.eq_ignore_ascii_case(name.as_bytes()))?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix(b": ") }
}
