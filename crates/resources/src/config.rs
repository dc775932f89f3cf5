//! A device configuration (`ResTable_config`), and its qualifier syntax such as `de-rAT-land-v21`.

use std::fmt::{self, Display, Write};
use std::str::FromStr;

use dexsmith_base::Quoted;

use crate::limits::MAX_CONFIG_SIZE;
use crate::{Error, ErrorKind, Result};

/// The size of `ResTable_config` in Android 9 to 16.
const CURRENT_SIZE: usize = 64;

// Field offsets, after the size field.
const MCC: usize = 0;
const MNC: usize = 2;
const LANGUAGE: usize = 4;
const REGION: usize = 6;
const ORIENTATION: usize = 8;
const TOUCHSCREEN: usize = 9;
const DENSITY: usize = 10;
const KEYBOARD: usize = 12;
const NAVIGATION: usize = 13;
const INPUT_FLAGS: usize = 14;
const GRAMMATICAL_GENDER: usize = 15;
const SCREEN_PIXELS: usize = 16;
const SDK_VERSION: usize = 20;
const SCREEN_LAYOUT: usize = 24;
const UI_MODE: usize = 25;
const SMALLEST_WIDTH: usize = 26;
const WIDTH: usize = 28;
const HEIGHT: usize = 30;
const SCRIPT: usize = 32;
const VARIANT: usize = 36;
const SCREEN_LAYOUT2: usize = 44;
const COLOR_MODE: usize = 45;
const SCRIPT_WAS_COMPUTED: usize = 48;
const NUMBERING_SYSTEM: usize = 49;

const ANY_DENSITY: u16 = 0xfffe;
/// Represents the network code `00`, because 0 means any network.
const MNC_ZERO: u16 = 0xffff;
const DENSITIES: [(&str, u16); 9] = [
    ("ldpi", 120),
    ("mdpi", 160),
    ("tvdpi", 213),
    ("hdpi", 240),
    ("xhdpi", 320),
    ("xxhdpi", 480),
    ("xxxhdpi", 640),
    ("anydpi", ANY_DENSITY),
    ("nodpi", 0xffff),
];

/// The syntax of one qualifier.
#[derive(Clone, Copy)]
enum Qualifier {
    /// A 16-bit field, written between a prefix and a suffix.
    Number(usize, &'static str, &'static str),
    /// The bits of a byte that a mask selects, with the names of their values from 1 up.
    Bits(usize, u8, &'static [&'static str]),
    Mnc,
    Locale,
    Density,
    ScreenPixels,
}

/// The qualifiers, in the order in which they must be written.
const QUALIFIERS: [Qualifier; 24] = [
    Qualifier::Number(MCC, "mcc", ""),
    Qualifier::Mnc,
    Qualifier::Locale,
    Qualifier::Bits(GRAMMATICAL_GENDER, 0x03, &["neuter", "feminine", "masculine"]),
    Qualifier::Bits(SCREEN_LAYOUT, 0xc0, &["ldltr", "ldrtl"]),
    Qualifier::Number(SMALLEST_WIDTH, "sw", "dp"),
    Qualifier::Number(WIDTH, "w", "dp"),
    Qualifier::Number(HEIGHT, "h", "dp"),
    Qualifier::Bits(SCREEN_LAYOUT, 0x0f, &["small", "normal", "large", "xlarge"]),
    Qualifier::Bits(SCREEN_LAYOUT, 0x30, &["notlong", "long"]),
    Qualifier::Bits(SCREEN_LAYOUT2, 0x03, &["notround", "round"]),
    Qualifier::Bits(COLOR_MODE, 0x03, &["nowidecg", "widecg"]),
    Qualifier::Bits(COLOR_MODE, 0x0c, &["lowdr", "highdr"]),
    Qualifier::Bits(ORIENTATION, 0xff, &["port", "land", "square"]),
    Qualifier::Bits(UI_MODE, 0x0f, &["", "desk", "car", "television", "appliance", "watch", "vrheadset"]),
    Qualifier::Bits(UI_MODE, 0x30, &["notnight", "night"]),
    Qualifier::Density,
    Qualifier::Bits(TOUCHSCREEN, 0xff, &["notouch", "stylus", "finger"]),
    Qualifier::Bits(INPUT_FLAGS, 0x03, &["keysexposed", "keyshidden", "keyssoft"]),
    Qualifier::Bits(KEYBOARD, 0xff, &["nokeys", "qwerty", "12key"]),
    Qualifier::Bits(INPUT_FLAGS, 0x0c, &["navexposed", "navhidden"]),
    Qualifier::Bits(NAVIGATION, 0xff, &["nonav", "dpad", "trackball", "wheel"]),
    Qualifier::ScreenPixels,
    Qualifier::Number(SDK_VERSION, "v", ""),
];

/// The bits of each dimension, as an offset, a size and a mask, with its flag in a type's specification.
const DIMENSIONS: [(usize, usize, u8, u32); 22] = [
    (MCC, 2, 0xff, 0x1),
    (MNC, 2, 0xff, 0x2),
    (LANGUAGE, 4, 0xff, 0x4),
    (SCRIPT, 12, 0xff, 0x4),
    (NUMBERING_SYSTEM, 8, 0xff, 0x4),
    (TOUCHSCREEN, 1, 0xff, 0x8),
    (KEYBOARD, 1, 0xff, 0x10),
    (INPUT_FLAGS, 1, 0x0f, 0x20),
    (NAVIGATION, 1, 0xff, 0x40),
    (ORIENTATION, 1, 0xff, 0x80),
    (DENSITY, 2, 0xff, 0x100),
    (SCREEN_PIXELS, 4, 0xff, 0x200),
    (WIDTH, 2, 0xff, 0x200),
    (HEIGHT, 2, 0xff, 0x200),
    (SDK_VERSION, 4, 0xff, 0x400),
    (SCREEN_LAYOUT, 1, 0x3f, 0x800),
    (UI_MODE, 1, 0xff, 0x1000),
    (SMALLEST_WIDTH, 2, 0xff, 0x2000),
    (SCREEN_LAYOUT, 1, 0xc0, 0x4000),
    (SCREEN_LAYOUT2, 1, 0x03, 0x8000),
    (COLOR_MODE, 1, 0x0f, 0x1_0000),
    (GRAMMATICAL_GENDER, 1, 0x03, 0x2_0000),
];

/// The prefix of the last qualifier, which has the bits that no other qualifier describes, in hexadecimal.
const UNKNOWN_PREFIX: &str = "unk";

/// The conditions under which Android selects a value of a resource.
///
/// It is displayed and parsed as a list of qualifiers, which is empty for the default configuration. The
/// conversion is lossless: a vendor's or a later release's fields become a last qualifier, `unkHEX`.
///
/// ```
/// let config: dexsmith_resources::Config = "b+sr+Latn-land-v21".parse()?;
/// assert_eq!(config.to_string(), "b+sr+Latn-land-v21");
/// # Ok::<(), dexsmith_resources::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Config {
    /// The fields after the size, without trailing zeros.
    bytes: Vec<u8>,
}

impl Config {
    /// Creates a configuration from the fields that follow the size.
    pub(crate) fn from_fields(fields: &[u8]) -> Self {
        let mut config = Self { bytes: fields.to_vec() };
        // A computed script is a cache, and no condition.
        if config.read_u8(SCRIPT_WAS_COMPUTED) != 0 {
            config.write(SCRIPT, &[0; 4]);
            config.write(SCRIPT_WAS_COMPUTED, &[0]);
        }
        config.trim();
        config
    }

    /// Returns true for the configuration without qualifiers.
    pub fn is_default(&self) -> bool {
        self.bytes.is_empty()
    }

    /// Encodes the configuration, with its size.
    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let size = CURRENT_SIZE.max((4 + self.bytes.len()).next_multiple_of(4));
        let mut bytes = [&(size as u32).to_le_bytes(), &self.bytes[..]].concat();
        bytes.resize(size, 0);
        bytes
    }

    /// Returns the flags of the dimensions in which `other` differs.
    pub(crate) fn diff(&self, other: &Self) -> u32 {
        let differs = |offset, mask| (self.read_u8(offset) ^ other.read_u8(offset)) & mask != 0;
        let dimensions = DIMENSIONS
            .into_iter()
            .filter(|&(offset, size, mask, _)| (offset..offset + size).any(|offset| differs(offset, mask)));
        dimensions.fold(0, |flags, (.., flag)| flags | flag)
    }

    /// The least API level, or 0.
    pub(crate) fn version(&self) -> u16 {
        self.read_u16(SDK_VERSION)
    }

    pub(crate) fn with_version(&self, version: u16) -> Self {
        let mut config = self.clone();
        config.write(SDK_VERSION, &version.to_le_bytes());
        config
    }

    /// Returns the API level that introduced the qualifiers. An older release would ignore them.
    pub(crate) fn compute_implied_version(&self) -> u16 {
        let is_set = |offset, mask| self.read_u8(offset) & mask != 0;
        let versions = [
            (34, is_set(GRAMMATICAL_GENDER, 0x03)),
            (26, is_set(COLOR_MODE, 0x0f) || self.read_u8(UI_MODE) & 0x0f == 7),
            (23, is_set(SCREEN_LAYOUT2, 0x03)),
            (21, self.read_u16(DENSITY) == ANY_DENSITY),
            (13, [SMALLEST_WIDTH, WIDTH, HEIGHT].iter().any(|&offset| self.read_u16(offset) != 0)),
            (8, is_set(UI_MODE, 0x3f)),
            (4, is_set(SCREEN_LAYOUT, 0x3f) || self.read_u16(DENSITY) != 0),
        ];
        versions.into_iter().find(|&(_, applies)| applies).map_or(0, |(version, _)| version)
    }

    /// Adds the implied version, unless every release from `min_sdk` on knows the qualifiers.
    pub(crate) fn with_required_version(&self, min_sdk: u32) -> Self {
        let implied = Some(self.compute_implied_version()).filter(|&version| u32::from(version) > min_sdk);
        self.with_version(self.version().max(implied.unwrap_or(0)))
    }

    fn read_u8(&self, offset: usize) -> u8 {
        self.bytes.get(offset).copied().unwrap_or(0)
    }

    fn read_u16(&self, offset: usize) -> u16 {
        u16::from_le_bytes([self.read_u8(offset), self.read_u8(offset + 1)])
    }

    /// Reads a field of up to `size` characters. Returns an empty string unless they are letters and digits.
    fn read_text(&self, offset: usize, size: usize) -> String {
        let bytes = (offset..offset + size).map(|offset| self.read_u8(offset));
        let text: String = bytes.take_while(|&byte| byte != 0).map(char::from).collect();
        if text.chars().all(|c| c.is_ascii_alphanumeric()) { text } else { String::new() }
    }

    /// Reads a language or a region. Three characters are packed as 5-bit offsets from `base`.
    fn read_packed_code(&self, offset: usize, base: u8) -> String {
        let packed = self.read_u16(offset).swap_bytes();
        if packed & 0x8000 == 0 {
            return self.read_text(offset, 2);
        }
        [0, 5, 10].map(|shift| char::from(base + (packed >> shift & 0x1f) as u8)).iter().collect()
    }

    fn write(&mut self, offset: usize, bytes: &[u8]) {
        let end = offset + bytes.len();
        self.bytes.resize(self.bytes.len().max(end), 0);
        self.bytes[offset..end].copy_from_slice(bytes);
        self.trim();
    }

    fn write_packed_code(&mut self, offset: usize, code: &str, base: u8) {
        if code.len() == 3 {
            let packed = code.bytes().rev().fold(1, |packed, byte| packed << 5 | u16::from(byte - base));
            self.write(offset, &packed.to_be_bytes());
        } else {
            self.write(offset, code.as_bytes());
        }
    }

    fn trim(&mut self) {
        self.bytes.truncate(self.bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1));
    }

    /// Returns the bitwise exclusive or of the fields and `other`.
    fn xor(&self, other: &[u8]) -> Self {
        let mut result = Self { bytes: other.to_vec() };
        result.bytes.resize(other.len().max(self.bytes.len()), 0);
        result.bytes.iter_mut().zip(&self.bytes).for_each(|(byte, own)| *byte ^= own);
        result.trim();
        result
    }

    fn format_locale(&self) -> Option<String> {
        let (language, region) = (self.read_packed_code(LANGUAGE, b'a'), self.read_packed_code(REGION, b'0'));
        let (script, variant) = (self.read_text(SCRIPT, 4), self.read_text(VARIANT, 8));
        let numbering = self.read_text(NUMBERING_SYSTEM, 8);
        if language.is_empty() {
            return None;
        }
        // `car` alone is the UI mode, and a numeric region has only the BCP 47 syntax.
        if [&script, &variant, &numbering].iter().all(|part| part.is_empty())
            && region.len() < 3
            && language != "car"
        {
            return Some(if region.is_empty() { language } else { format!("{language}-r{region}") });
        }
        let extension = if numbering.is_empty() { numbering } else { format!("u+nu+{numbering}") };
        let parts = ["b".into(), language, script, region, variant, extension];
        Some(parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("+"))
    }

    /// Parses the locale at the start of the lowercase `parts`, and returns the number of parts that it has.
    fn parse_locale(&mut self, parts: &[&str]) -> Option<usize> {
        let is_letters = |text: &str| text.bytes().all(|byte| byte.is_ascii_lowercase());
        let is_language = |text: &str| matches!(text.len(), 2 | 3) && is_letters(text);
        let is_region = |text: &&str| match text.len() {
            2 => is_letters(text),
            length => length == 3 && text.bytes().all(|byte| byte.is_ascii_digit()),
        };
        let Some(tag) = parts[0].strip_prefix("b+") else {
            if !is_language(parts[0]) || parts[0] == "car" {
                return None;
            }
            self.write_packed_code(LANGUAGE, parts[0], b'a');
            let region = parts.get(1).and_then(|part| part.strip_prefix('r')).filter(is_region);
            self.write_packed_code(REGION, &region.unwrap_or_default().to_ascii_uppercase(), b'0');
            return Some(1 + usize::from(region.is_some()));
        };
        let (tag, numbering) = tag.split_once("+u+nu+").unwrap_or((tag, ""));
        let mut subtags = tag.split('+').peekable();
        let language = subtags.next().filter(|language| is_language(language))?;
        let script = subtags.next_if(|script| script.len() == 4 && is_letters(script));
        let region = subtags.next_if(is_region).unwrap_or_default();
        let variant = subtags.next_if(|variant| variant.len() >= 4).unwrap_or_default();
        let is_subtag = |text: &str| text.len() <= 8 && text.bytes().all(|byte| byte.is_ascii_alphanumeric());
        if subtags.next().is_some() || !is_subtag(variant) || !is_subtag(numbering) {
            return None;
        }
        self.write_packed_code(LANGUAGE, language, b'a');
        self.write_packed_code(REGION, &region.to_ascii_uppercase(), b'0');
        if let Some(script) = script {
            self.write(SCRIPT, (script[..1].to_ascii_uppercase() + &script[1..]).as_bytes());
        }
        self.write(VARIANT, variant.as_bytes());
        self.write(NUMBERING_SYSTEM, numbering.as_bytes());
        Some(1)
    }
}

impl Qualifier {
    fn format(self, config: &Config) -> Option<String> {
        let read_nonzero = |offset| Some(config.read_u16(offset)).filter(|&value| value != 0);
        Some(match self {
            Self::Number(MCC, prefix, _) => format!("{prefix}{:03}", read_nonzero(MCC)?),
            Self::Number(offset, prefix, suffix) => format!("{prefix}{}{suffix}", read_nonzero(offset)?),
            Self::Bits(offset, mask, names) => {
                let value = (config.read_u8(offset) & mask) >> mask.trailing_zeros();
                names.get(usize::from(value).checked_sub(1)?).filter(|name| !name.is_empty())?.to_string()
            }
            Self::Mnc => match read_nonzero(MNC)? {
                MNC_ZERO => "mnc00".into(),
                code => format!("mnc{code:02}"),
            },
            Self::Locale => config.format_locale()?,
            Self::Density => {
                let density = read_nonzero(DENSITY)?;
                let known = DENSITIES.iter().find(|&&(_, known)| known == density);
                known.map_or_else(|| format!("{density}dpi"), |(name, _)| name.to_string())
            }
            Self::ScreenPixels => {
                format!("{}x{}", read_nonzero(SCREEN_PIXELS)?, config.read_u16(SCREEN_PIXELS + 2))
            }
        })
    }

    /// Parses the start of the lowercase `parts` into `config`, and returns the number of parts consumed.
    fn parse(self, parts: &[&str], config: &mut Config) -> Option<usize> {
        let part = *parts.first()?;
        let parse_number = |text: &str, prefix: &str, suffix: &str| {
            let digits = text.strip_prefix(prefix)?.strip_suffix(suffix)?;
            digits.parse::<u16>().ok().filter(|_| !digits.starts_with('+'))
        };
        let (offset, value) = match self {
            Self::Number(offset, prefix, suffix) => (offset, parse_number(part, prefix, suffix)?),
            Self::Bits(offset, mask, names) => {
                let value = names.iter().position(|name| !name.is_empty() && *name == part)? as u8 + 1;
                config.write(offset, &[config.read_u8(offset) | value << mask.trailing_zeros()]);
                return Some(1);
            }
            Self::Mnc => {
                (MNC, Some(parse_number(part, "mnc", "")?).filter(|&code| code != 0).unwrap_or(MNC_ZERO))
            }
            Self::Locale => return config.parse_locale(parts),
            Self::Density => {
                let known = DENSITIES.iter().find(|(name, _)| *name == part).map(|&(_, density)| density);
                (DENSITY, known.or_else(|| parse_number(part, "", "dpi"))?)
            }
            Self::ScreenPixels => {
                let (width, height) = part.split_once('x')?;
                let (width, height) = (parse_number(width, "", "")?, parse_number(height, "", "")?);
                config.write(SCREEN_PIXELS + 2, &height.to_le_bytes());
                (SCREEN_PIXELS, width)
            }
        };
        config.write(offset, &value.to_le_bytes());
        Some(1)
    }
}

impl Display for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_default() {
            return Ok(());
        }
        let (mut qualifiers, mut described) = (Vec::new(), Self::default());
        for qualifier in QUALIFIERS {
            // A field that does not parse back, such as an invalid locale, counts as unknown.
            if let Some(text) = qualifier.format(self)
                && let lowercase = text.to_ascii_lowercase()
                && let parts = Vec::from_iter(lowercase.split('-'))
                && let mut extended = described.clone()
                && qualifier.parse(&parts, &mut extended) == Some(parts.len())
            {
                described = extended;
                qualifiers.push(text);
            }
        }
        if described != *self {
            let mut unknown = String::from(UNKNOWN_PREFIX);
            self.xor(&described.bytes).bytes.iter().try_for_each(|byte| write!(unknown, "{byte:02x}"))?;
            qualifiers.push(unknown);
        }
        f.write_str(&qualifiers.join("-"))
    }
}

impl FromStr for Config {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (lowercase, mut config) = (text.to_ascii_lowercase(), Self::default());
        let parts: Vec<_> = lowercase.split('-').filter(|_| !text.is_empty()).collect();
        let mut remaining = &parts[..];
        for qualifier in QUALIFIERS {
            remaining = &remaining[qualifier.parse(remaining, &mut config).unwrap_or(0)..];
        }
        let parse_unknown = |part: &str| {
            let (pairs, []) = part.strip_prefix(UNKNOWN_PREFIX)?.as_bytes().as_chunks::<2>() else {
                return None;
            };
            let bytes = pairs.iter().map(|pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok());
            bytes.collect::<Option<Vec<_>>>().filter(|bytes| bytes.len() + 4 <= MAX_CONFIG_SIZE)
        };
        match remaining {
            [] => Ok(config),
            [part] if let Some(unknown) = parse_unknown(part) => Ok(config.xor(&unknown)),
            [part, ..] => Err(Error::new(
                ErrorKind::Source,
                format_args!("the qualifier {} in {} is unknown or out of order", Quoted(part), Quoted(text)),
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_qualifier_round_trips() {
        let all = "mcc310-mnc00-en-rUS-feminine-ldrtl-sw600dp-w720dp-h480dp-xlarge-long-round-widecg-highdr-land-\
                   television-night-xxhdpi-finger-keyssoft-12key-navhidden-dpad-640x480-v34";
        let locales = ["fil-rPH", "b+es+419", "b+sr+Latn+RS", "b+de+DE+1901", "b+ar+u+nu+latn", "b+car"];
        for text in locales.into_iter().chain([all, "", "car", "123dpi", "mcc001-mnc01"]) {
            assert_eq!(text.parse::<Config>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn three_letter_codes_are_packed_as_in_android() {
        assert_eq!("b+eng+419".parse::<Config>().unwrap().bytes[LANGUAGE..], [0x99, 0xa4, 0xa4, 0x24]);
    }

    #[test]
    fn unknown_bytes_round_trip() {
        for (offset, byte) in (0..64).flat_map(|offset| (0..=255).map(move |byte| (offset, byte))) {
            let mut config: Config = "de-rAT-night".parse().unwrap();
            config.write(offset, &[byte]);
            assert_eq!(config.to_string().parse::<Config>().unwrap(), config, "{config}");
        }
    }

    #[test]
    fn rejects_qualifiers_out_of_order() {
        for text in ["v21-land", "land-", "english", "b+en+toolongvariant", "w+1dp"] {
            assert!(text.parse::<Config>().is_err(), "{text}");
        }
    }
}
