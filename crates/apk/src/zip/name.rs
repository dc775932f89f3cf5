//! Entry names, which Android does not require to be strictly valid UTF-8.

use std::fmt::Write;

/// Returns true if Android accepts `name`. It rejects NUL, and checks only the shape of multi-byte sequences, so it
/// accepts surrogates, overlong encodings, and sequences of up to six bytes.
pub fn is_valid_name(mut name: &[u8]) -> bool {
    while let Some((&lead, rest)) = name.split_first() {
        let continuation_count = match lead.leading_ones() {
            0 if lead != 0 => 0,
            length @ 2..=6 => length as usize - 1,
            _ => return false,
        };
        match rest.split_at_checked(continuation_count) {
            Some((continuation, rest)) if continuation.iter().all(|byte| byte & 0xc0 == 0x80) => name = rest,
            _ => return false,
        }
    }
    true
}

/// Decodes `name`, with each byte that is not valid UTF-8 as `%XX`.
pub fn escape_name(name: &[u8]) -> String {
    let mut text = String::new();
    for chunk in name.utf8_chunks() {
        text.push_str(chunk.valid());
        chunk.invalid().iter().for_each(|byte| _ = write!(text, "%{byte:02X}"));
    }
    text
}
