//! Escapes text for XML, and for the string syntax of Android's resource files.

use std::fmt::Write;

use crate::literal::is_space;

/// Where a string appears, which determines the characters that aapt2 interprets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Context {
    /// An attribute or a text node of an XML file. Quotes and whitespace are literal.
    XmlFile,
    /// A value in a values file. Quotes are removed, and whitespace is collapsed.
    ValuesFile,
}

/// Appends `text` as the value of an XML attribute.
pub fn write_xml_attribute(out: &mut String, text: &str) {
    for character in text.chars() {
        match character {
            '"' => out.push_str("&quot;"),
            _ => write_xml_character(out, character),
        }
    }
}

/// Appends `text` as XML character data.
pub fn write_xml_text(out: &mut String, text: &str) {
    text.chars().for_each(|character| write_xml_character(out, character));
}

/// Characters that are invalid even as character references get the `\u` escape of Android resource files.
fn write_xml_character(out: &mut String, character: char) {
    match character {
        '&' => out.push_str("&amp;"),
        '<' => out.push_str("&lt;"),
        '>' => out.push_str("&gt;"),
        ' '..='~' => out.push(character),
        '\t' | '\n' | '\r' => _ = write!(out, "&#{};", u32::from(character)),
        '\0'..='\x1f' | '\u{fffe}' | '\u{ffff}' => write_unicode_escape(out, character),
        _ if is_invisible_control(character) => _ = write!(out, "&#{};", u32::from(character)),
        _ => out.push(character),
    }
}

/// Returns true if `character` could change the state of a terminal, or the layout of the text around it.
fn is_invisible_control(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn write_unicode_escape(out: &mut String, character: char) {
    _ = write!(out, "\\u{:04x}", u32::from(character));
}

/// Returns `text` with the backslash escapes that aapt2 removes. If `is_ambiguous`, `text` would otherwise compile
/// to a reference or a literal, so its first visible character is escaped too.
pub fn escape_string(text: &str, context: Context, mut is_ambiguous: bool) -> String {
    let mut out = String::with_capacity(text.len());
    for character in text.chars() {
        let is_first = !is_space(character) && std::mem::take(&mut is_ambiguous);
        match character {
            '\\' => out.push_str("\\\\"),
            '\n' => out.push_str("\\n"),
            '\t' => out.push_str("\\t"),
            '"' | '\'' if context == Context::ValuesFile => out.extend(['\\', character]),
            '@' | '?' | '#' if is_first => out.extend(['\\', character]),
            _ if is_first && character.len_utf16() == 1 || is_invisible_control(character) => {
                write_unicode_escape(&mut out, character)
            }
            _ => out.push(character),
        }
    }
    if is_ambiguous && context == Context::XmlFile {
        // Blank text is an empty set of flags. A trailing backslash compiles to nothing.
        out.push('\\');
    }
    out
}
