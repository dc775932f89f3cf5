//! Escaping and truncation of untrusted text for display on a terminal.

use std::fmt::{self, Display, Write};

use crate::limits::{MAX_MESSAGE_LENGTH, MAX_QUOTE_LENGTH};

/// Formats `text` with control characters, line separators and bidirectional overrides escaped as `\uXXXX`.
///
/// The function is idempotent, and its escape sequences are valid in JSON and in smali.
///
/// ```
/// assert_eq!(dexsmith_base::escape_control_chars("a\x1b[2J"), r"a\u001b[2J");
/// ```
pub fn escape_control_chars(text: impl Display) -> String {
    escape_string(text.to_string())
}

/// Like [`escape_control_chars`], but first truncates `text` to [`MAX_MESSAGE_LENGTH`].
pub(crate) fn escape_message(text: impl Display) -> String {
    let text = text.to_string();
    if text.len() <= MAX_MESSAGE_LENGTH {
        return escape_string(text);
    }
    escape_control_chars(truncate(&text, MAX_MESSAGE_LENGTH))
}

fn escape_string(text: String) -> String {
    if is_printable_ascii(text.as_bytes()) {
        return text;
    }
    fmt::from_fn(|f| text.chars().try_for_each(|c| write_escaped(f, c))).to_string()
}

pub(crate) fn is_printable_ascii(bytes: &[u8]) -> bool {
    // Unlike `all`, `fold` has no early exit, so the compiler vectorizes it.
    bytes.iter().fold(true, |is_printable, byte| is_printable & matches!(byte, b' '..=b'~'))
}

/// Writes `c`, escaped if it could move the cursor or change the state of a terminal.
pub(crate) fn write_escaped(f: &mut fmt::Formatter<'_>, c: char) -> fmt::Result {
    let is_layout_control =
        matches!(c, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if c.is_control() || is_layout_control { write!(f, "\\u{:04x}", c as u32) } else { f.write_char(c) }
}

/// Displays at most `max_length` bytes of `text`, followed by `...` if it is longer.
fn truncate(text: &str, max_length: usize) -> impl Display {
    let (prefix, rest) = text.split_at(text.floor_char_boundary(max_length));
    fmt::from_fn(move |f| write!(f, "{prefix}{}", if rest.is_empty() { "" } else { "..." }))
}

/// Displays source text in backticks, truncated to [`MAX_QUOTE_LENGTH`].
#[derive(Debug, Clone, Copy)]
pub struct Quoted<'a>(pub &'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", truncate(self.0, MAX_QUOTE_LENGTH))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escaping_is_idempotent_and_preserves_printable_unicode() {
        let escaped = escape_control_chars("é\n\u{9b}\u{202e}😀");
        assert_eq!(escaped, r"é\u000a\u009b\u202e😀");
        assert_eq!(escape_control_chars(&escaped), escaped);
    }

    #[test]
    fn long_messages_are_truncated_at_a_character_boundary() {
        let message = escape_message("€".repeat(MAX_MESSAGE_LENGTH));
        assert_eq!(message, "€".repeat(MAX_MESSAGE_LENGTH / 3) + "...");
    }
}
