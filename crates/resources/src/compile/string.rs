//! Compiles strings: escapes, quotes, whitespace and style spans, as aapt2's `StringBuilder` does.

use roxmltree::Node;

use super::source::ValueError;
use crate::literal::{is_space, parse_hex};
use crate::pool::StyledString;

#[derive(Default)]
struct StringBuilder {
    units: Vec<u16>,
    spans: Vec<(String, std::ops::Range<u32>)>,
    /// Whether whitespace and quotes are literal, as in an XML file.
    is_verbatim: bool,
    is_quoted: bool,
    follows_space: bool,
}

/// Removes the backslash escapes from an attribute or a text node of an XML file.
pub fn unescape(text: &str) -> Result<String, ValueError> {
    if !text.contains('\\') {
        return Ok(text.to_owned());
    }
    let mut builder = StringBuilder { is_verbatim: true, ..StringBuilder::default() };
    builder.append_text(text).map(|()| String::from_utf16_lossy(&builder.units))
}

/// Returns true if `node` is a style span. An element with a namespace, such as `xliff:g`, only groups text.
pub fn is_span(node: Node) -> bool {
    node.is_element() && node.tag_name().namespace().is_none()
}

/// Returns the text in `element`, without tags.
pub fn collect_text(element: Node) -> String {
    element.descendants().filter(Node::is_text).filter_map(|node| node.text()).collect()
}

/// Compiles the content of `element`, which is in a values file.
pub fn compile_string(element: Node) -> Result<StyledString, ValueError> {
    let mut builder = StringBuilder::default();
    if element.descendants().skip(1).any(is_span) {
        builder.append_children(element)?;
    } else {
        // Only the first and the last text node are trimmed, and only without spans.
        let texts =
            Vec::from_iter(element.descendants().filter(Node::is_text).filter_map(|node| node.text()));
        for (index, mut text) in texts.iter().copied().enumerate() {
            text = if index == 0 { text.trim_start_matches(is_space) } else { text };
            builder.append_text(if index + 1 == texts.len() {
                text.trim_end_matches(is_space)
            } else {
                text
            })?;
        }
    }
    Ok(StyledString { text: String::from_utf16_lossy(&builder.units), spans: builder.spans })
}

impl StringBuilder {
    fn append_children(&mut self, element: Node) -> Result<(), ValueError> {
        for child in element.children() {
            if is_span(child) {
                let mut attributes =
                    Vec::from_iter(child.attributes().map(|attribute| (attribute.name(), attribute.value())));
                attributes.sort();
                let mut tag = child.tag_name().name().to_owned();
                attributes.into_iter().for_each(|(name, value)| tag.extend([";", name, "=", value]));
                let (span_index, start) = (self.spans.len(), self.units.len() as u32);
                self.spans.push((tag, start..start));
                (self.is_quoted, self.follows_space) = (false, false);
                self.append_children(child)?;
                (self.is_quoted, self.follows_space) = (false, false);
                self.spans[span_index].1.end = self.units.len() as u32;
            } else if child.is_text() {
                self.append_text(child.text().unwrap_or_default())?;
            } else {
                self.append_children(child)?;
            }
        }
        Ok(())
    }

    fn append_text(&mut self, text: &str) -> Result<(), ValueError> {
        let mut characters = text.chars();
        while let Some(character) = characters.next() {
            let is_literal = self.is_verbatim || self.is_quoted;
            let is_collapsed = !is_literal && is_space(character);
            if std::mem::replace(&mut self.follows_space, is_collapsed) && is_collapsed {
                continue;
            }
            let character = match character {
                _ if is_collapsed => ' ',
                '\\' => match characters.next() {
                    None => break,
                    Some('n') => '\n',
                    Some('t') => '\t',
                    Some('u') => {
                        let unit = characters.as_str().get(..4).and_then(parse_hex);
                        self.units.push(unit.ok_or("`\\u` needs four hexadecimal digits")? as u16);
                        characters.nth(3);
                        continue;
                    }
                    Some(other) => other,
                },
                '"' if !self.is_verbatim => {
                    self.is_quoted = !self.is_quoted;
                    continue;
                }
                '\'' if !is_literal => {
                    let help = "write `\\'`, or put the string in double quotes".to_owned();
                    return Err(ValueError::from("the string has an unescaped apostrophe").with_help(help));
                }
                other => other,
            };
            self.units.extend_from_slice(character.encode_utf16(&mut [0; 2]));
        }
        Ok(())
    }
}
