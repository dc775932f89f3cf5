//! Access flags, and the combinations that Android rejects.

use dexsmith_base::Quoted;
use dexsmith_base::suggest::did_you_mean;
use dexsmith_dex::{AccessFlags, Declaration, Mutf8};

use super::Parser;
use crate::hidden_api::{DOMAINS, NUMBER_PREFIX, RESTRICTIONS};
use crate::scan::{ErrorReported, ParseResult};

const METHOD_ONLY_FLAGS: AccessFlags = AccessFlags::CONSTRUCTOR.union(AccessFlags::DECLARED_SYNCHRONIZED);

#[derive(Clone, Copy, Default)]
pub(super) struct Flags {
    pub access: AccessFlags,
    pub hidden_api: Option<u32>,
}

/// An error message and its help line.
pub(super) type FlagError = (&'static str, &'static str);

/// Returns the keyword of every access flag.
fn list_flag_keywords() -> impl Iterator<Item = &'static str> {
    [Declaration::Class, Declaration::Field, Declaration::Method]
        .into_iter()
        .flat_map(|declaration| AccessFlags::all().keywords(declaration))
}

/// Returns the hidden-API flags that `word` gives, if it is a restriction's keyword or a number.
fn parse_restriction(word: &str) -> Option<u32> {
    match word.strip_prefix(NUMBER_PREFIX) {
        Some(digits) => u32::from_str_radix(digits, 16).ok(),
        None => RESTRICTIONS.iter().position(|name| *name == word).map(|value| value as u32),
    }
}

impl Parser<'_, '_> {
    pub(super) fn parse_class_flags(&mut self) -> ParseResult<AccessFlags> {
        let (start, mut access) = (self.scanner.offset(), AccessFlags::empty());
        loop {
            let word = self.scanner.peek_word();
            match AccessFlags::from_keyword(word.as_bytes()) {
                Some(flag) => access |= flag,
                None if word.is_empty() || self.scanner.peek_at(word.len()) != b' ' => break,
                None => return Err(self.report_unknown_flag(word)),
            }
            self.scanner.advance(word.len());
        }
        if access.intersects(METHOD_ONLY_FLAGS) {
            return Err(self.scanner.report_error(
                self.scanner.span_from(start),
                METHOD_ONLY_ERROR.0,
                METHOD_ONLY_ERROR.1,
            ));
        }
        Ok(access)
    }

    /// Parses the flags that precede a member's name. The name may itself be a flag keyword.
    pub(super) fn parse_member_flags(&mut self) -> ParseResult<Flags> {
        let (mut flags, mut is_restricted) = (Flags::default(), false);
        loop {
            let word = self.scanner.peek_word();
            if word.is_empty() || matches!(self.scanner.peek_after(word.len()), b':' | b'(') {
                return Ok(flags);
            }
            if let Some(flag) = AccessFlags::from_keyword(word.as_bytes()) {
                flags.access |= flag;
            } else if let Some(&(_, bit)) = DOMAINS.iter().find(|(name, _)| *name == word) {
                *flags.hidden_api.get_or_insert(0) |= bit;
            } else if let Some(value) = parse_restriction(word) {
                if std::mem::replace(&mut is_restricted, true) {
                    let message = "a member has one hidden-API restriction";
                    return Err(self.scanner.report_error(
                        self.scanner.peek_span(word.len()),
                        message,
                        "remove one of the two",
                    ));
                }
                *flags.hidden_api.get_or_insert(0) |= value;
            } else if self.scanner.peek_at(word.len()) == b' ' {
                return Err(self.report_unknown_flag(word));
            } else {
                return Ok(flags);
            }
            self.scanner.advance(word.len());
        }
    }

    #[cold]
    fn report_unknown_flag(&mut self, word: &str) -> ErrorReported {
        let help = did_you_mean(word, list_flag_keywords());
        let help = help.as_deref().unwrap_or("types follow the name, as in `count:I` or `run(I)V`");
        self.scanner.report_error(
            self.scanner.peek_span(word.len()),
            format_args!("{} is not an access flag", Quoted(word)),
            help,
        )
    }
}

const METHOD_ONLY_ERROR: FlagError =
    ("only a method can be `constructor` or `declared-synchronized`", "remove the flag");

fn check_visibility(access: AccessFlags) -> Result<(), FlagError> {
    match access.has_several_visibilities() {
        false => Ok(()),
        true => Err(("a member is at most one of `public`, `protected` and `private`", "keep one")),
    }
}

pub(super) fn check_field(access: AccessFlags) -> Result<(), FlagError> {
    if access.intersects(METHOD_ONLY_FLAGS) {
        return Err(METHOD_ONLY_ERROR);
    }
    if access.contains(AccessFlags::VOLATILE | AccessFlags::FINAL) {
        return Err(("a field can't be both `volatile` and `final`", "keep one"));
    }
    check_visibility(access)
}

/// Checks the rules that apply in every DEX version. The verifier checks the others.
pub(super) fn check_method(access: AccessFlags, name: Mutf8<'_>, shorty: &[u8]) -> Result<(), FlagError> {
    use AccessFlags as A;
    let has_code = !access.intersects(A::ABSTRACT | A::NATIVE);
    let error = match name.as_bytes() {
        b"<init>" if shorty[0] != b'V' => ("a constructor returns nothing", "end its signature with `V`"),
        b"<init>" if has_code && access.intersects(A::FORBIDDEN_ON_CONSTRUCTOR) => (
            "a constructor can't be `static`, `final`, `synchronized` or `bridge`",
            "remove the flag; the static initializer is named `<clinit>`",
        ),
        b"<clinit>" if shorty != b"V" => {
            ("the static initializer takes and returns nothing", "write `<clinit>()V`")
        }
        b"<init>" | b"<clinit>" => return check_visibility(access),
        [b'<', ..] => ("only `<init>` and `<clinit>` are named in angle brackets", "remove the brackets"),
        _ if access.contains(A::CONSTRUCTOR) => (
            "only `<init>` and `<clinit>` can be `constructor`",
            "remove the flag, or name the method `<init>`",
        ),
        _ if access.contains(A::ABSTRACT) && access.intersects(A::FORBIDDEN_ON_ABSTRACT) => (
            "an abstract method can't be `private`, `static`, `final`, `native`, `strictfp` or `synchronized`",
            "remove one of the flags",
        ),
        _ => return check_visibility(access),
    };
    Err(error)
}
