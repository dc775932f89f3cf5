//! Strings, characters, and names in backticks.

use dexsmith_base::Quoted;
use dexsmith_dex::{Mutf8, Mutf8Buf, names};

use super::{ErrorReported, ParseResult, Scanner};

/// The set of escape sequences that a string literal accepts.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Escapes {
    Smali,
    /// Smali's escapes, except that `\b` and unknown escapes are passed through to the regex engine.
    Regex,
}

impl<'a> Scanner<'a> {
    /// Returns the length of the next quoted literal, or `None` if it is not closed on its line.
    pub(super) fn measure_quoted_text(&self, quote: u8) -> Option<usize> {
        let (rest, mut length) = (self.rest(), 1);
        loop {
            match *rest.get(length)? {
                b'\n' | b'\r' => return None,
                b'\\' if quote != b'`' && !matches!(self.peek_at(length + 1), b'\n' | b'\r') => length += 2,
                byte if byte == quote => return Some(length + 1),
                _ => length += 1,
            }
        }
    }

    /// Parses a string literal. If it contains escapes or non-ASCII characters, it is decoded into `buffer`.
    #[inline]
    pub fn parse_string<'b>(&mut self, escapes: Escapes, buffer: &'b mut Mutf8Buf) -> ParseResult<Mutf8<'b>>
    where
        'a: 'b,
    {
        let [b'"', content @ ..] = self.rest() else {
            return Err(self.report_expected("a string", "put it in double quotes, as in `\"text\"`"));
        };
        if let Some(length) = memchr::memchr3(b'"', b'\\', b'\n', content)
            && content[length] == b'"'
            && content[..length].iter().fold(true, |is_plain, byte| is_plain & (b' '..0x80).contains(byte))
        {
            self.advance(length + 2);
            return Ok(Mutf8::new(&content[..length]));
        }
        self.unescape(b'"', escapes, buffer)?;
        Ok(buffer.as_mutf8())
    }

    /// Parses a character literal such as `'a'`.
    pub(super) fn parse_char(&mut self) -> ParseResult<u16> {
        let (start, mut buffer) = (self.offset, Mutf8Buf::default());
        self.unescape(b'\'', Escapes::Smali, &mut buffer)?;
        let mut units = buffer.as_mutf8().units();
        match (units.next(), units.next()) {
            (Some(unit), None) => Ok(unit),
            _ => Err(self.report_error(
                self.span_from(start),
                "single quotes enclose exactly one UTF-16 character",
                "a string takes double quotes",
            )),
        }
    }

    fn unescape(&mut self, quote: u8, escapes: Escapes, out: &mut Mutf8Buf) -> ParseResult<()> {
        let length = self.measure_quoted_text(quote).ok_or_else(|| self.report_unclosed_quote(quote))?;
        let mut rest = &self.peek_text(length - 1)[1..];
        if self.source.is_lossy() && rest.contains(char::REPLACEMENT_CHARACTER) {
            let help = "save the file as UTF-8, or write the character as an escape such as `\\u00e9`";
            return Err(self.report_error(
                self.peek_span(length),
                "the string contains bytes that are not UTF-8",
                help,
            ));
        }
        out.clear();
        // Kotlin metadata consists mostly of escapes, so a search with no setup cost is faster than `memchr`.
        while let Some(backslash) = rest.bytes().position(|byte| byte == b'\\') {
            if backslash > 0 {
                out.push_str(&rest[..backslash]);
            }
            let escape = &rest[backslash + 1..];
            let (unit, escape_length) = match decode_escape(escape) {
                Some((0x08, 1)) | None if escapes == Escapes::Regex => (b'\\'.into(), 0),
                Some(decoded) => decoded,
                None => {
                    return Err(self.report_invalid_escape(self.offset + length - 2 - escape.len(), escape));
                }
            };
            out.push_unit(unit);
            rest = &escape[escape_length..];
        }
        out.push_str(rest);
        self.advance(length);
        Ok(())
    }

    #[cold]
    fn report_unclosed_quote(&mut self, quote: u8) -> ErrorReported {
        let line = self.peek_text(self.find_line_end());
        let help = match line.chars().find(|c| matches!(c, '“' | '”' | '‘' | '’')) {
            Some(curly) => format!("`{curly}` is a curly quote; write a straight {}", char::from(quote)),
            None => format!("close it with {}; a line break inside is written `\\n`", char::from(quote)),
        };
        self.report_error(self.peek_span(line.len()), "the quote is not closed on its line", help)
    }

    #[cold]
    fn report_invalid_escape(&mut self, backslash: usize, escape: &str) -> ErrorReported {
        let span = (backslash..backslash + 1 + escape.ceil_char_boundary(1)).into();
        let help = if escape.starts_with('u') {
            "`\\u` takes four hex digits, as in `\\u00e9`"
        } else {
            r#"a backslash itself is written `\\`; the escapes are \b \t \n \f \r \" \' and \uXXXX"#
        };
        self.report_error(span, format_args!("{} is not an escape", Quoted(self.slice(span))), help)
    }

    /// Returns the plain or backtick-quoted name that starts `distance` bytes ahead, and the distance to its
    /// end. The name is empty if there is none. A quoted name may contain [escapes](names::unescape).
    #[inline]
    pub fn peek_name(&self, distance: usize) -> (&'a str, usize) {
        if self.peek_at(distance) != b'`' {
            let end = self.find_name_end(distance);
            return (&self.peek_text(end)[distance..], end);
        }
        let content = &self.text[self.offset + distance + 1..];
        match content.find(|c| c == '`' || !names::is_extended_name_char(c)) {
            Some(length @ 1..)
                if content[length..].starts_with('`')
                    && names::unescape(&content[..length]).chars().all(names::is_extended_name_char) =>
            {
                (&content[..length], distance + length + 2)
            }
            _ => ("", distance),
        }
    }

    /// Like [`peek_name`](Self::peek_name), for a member name, which may be in angle brackets.
    #[inline]
    pub fn peek_member_name(&self) -> (&'a str, usize) {
        match self.rest() {
            [b'<', ..] => match self.find_name_end(1) {
                end if self.peek_at(end) == b'>' => (self.peek_text(end + 1), end + 1),
                _ => ("", 0),
            },
            [b'`', b'<', ..] => {
                let length = self.measure_quoted_text(b'`').unwrap_or(0);
                let name = self.peek_text(length).trim_matches('`');
                if names::is_member_name(Mutf8Buf::from(name).as_mutf8()) { (name, length) } else { ("", 0) }
            }
            _ => self.peek_name(0),
        }
    }
}

/// Decodes the text after a backslash. Returns the UTF-16 unit and the number of bytes consumed.
#[inline]
fn decode_escape(escape: &str) -> Option<(u16, usize)> {
    let unit = match escape.bytes().next()? {
        b'b' => 0x08,
        b't' => b'\t',
        b'n' => b'\n',
        b'f' => 0x0c,
        b'r' => b'\r',
        literal @ (b'\'' | b'"' | b'\\') => literal,
        b'u' => {
            let append = |unit: u16, &digit: &u8| Some(unit << 4 | char::from(digit).to_digit(16)? as u16);
            return Some((escape.as_bytes().get(1..5)?.iter().try_fold(0, append)?, 5));
        }
        _ => return None,
    };
    Some((unit.into(), 1))
}
