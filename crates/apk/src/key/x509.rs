//! Checks the structure of an X.509 certificate (RFC 5280, section 4.1), and compares names.
//!
//! `x509_parser` ignores tag classes, and stops silently at a malformed name component or extension. Java rejects
//! such a certificate, and so an APK whose v1 signature contains it.

use super::ber::{Reader, Value, tag};

const BOOLEAN: u8 = 0x01;
/// `UTF8String` and `PrintableString`.
const TEXT_TAGS: [u8; 2] = [0x0c, 0x13];
const UTC_TIME: u8 = 0x17;
const GENERALIZED_TIME: u8 = 0x18;
const UNIQUE_ID_TAGS: [u8; 2] = [0x81, 0x82];
const EXTENSIONS_TAG: u8 = 0xa3;

pub fn is_valid_certificate(encoded: &[u8]) -> bool {
    check_certificate(Reader::new(encoded)).is_some()
}

/// Returns true if the encoded names `left` and `right` are equal as Java compares them: text may differ in case, in
/// repeated spaces, and in being a `PrintableString` or a `UTF8String`.
pub fn are_names_equal(left: &[u8], right: &[u8]) -> bool {
    let canonicalize = |value: Value| {
        let text = String::from_utf8_lossy(value.content).to_lowercase();
        TEXT_TAGS
            .contains(&value.tag)
            .then(|| Vec::from_iter(text.split(' ').filter(|word| !word.is_empty())).join(" "))
    };
    let [Some(left), Some(right)] = [left, right].map(|name| read_name(&mut Reader::new(name))) else {
        return false;
    };
    left.len() == right.len()
        && left.into_iter().zip(right).all(|((left_oid, left), (right_oid, right))| {
            left_oid == right_oid
                && (left.encoded == right.encoded
                    || canonicalize(left).is_some_and(|text| Some(text) == canonicalize(right)))
        })
}

fn check_certificate(mut reader: Reader) -> Option<()> {
    let mut certificate = reader.read_sequence()?;
    let mut body = certificate.read_sequence()?;
    let version = body.read(tag::CONTEXT_0).map_or(Some(0), |version| version.fields().read_u32())?;
    let (_serial_number, algorithm) = (body.read(tag::INTEGER)?, read_algorithm(&mut body)?);
    read_name(&mut body)?;
    let validity = body.read_sequence()?.read_remaining()?;
    read_name(&mut body)?;
    read_algorithm(&mut body.read_sequence()?)?;
    UNIQUE_ID_TAGS.into_iter().for_each(|tag| _ = body.read(tag));
    if let Some(extensions) = body.read(EXTENSIONS_TAG) {
        check_extensions(extensions.fields())?;
    }
    let is_time = |value: &Value| matches!(value.tag, UTC_TIME | GENERALIZED_TIME);
    let has_same_algorithm = read_algorithm(&mut certificate)? == algorithm;
    certificate.read(tag::BIT_STRING)?;
    let is_complete = body.is_empty() && certificate.is_empty();
    (version <= 2 && validity.iter().all(is_time) && has_same_algorithm && is_complete).then_some(())
}

/// Reads an `AlgorithmIdentifier`, and returns the content of its OID, and its parameters unless they are `NULL`.
fn read_algorithm<'a>(reader: &mut Reader<'a>) -> Option<(&'a [u8], Option<&'a [u8]>)> {
    let mut fields = reader.read_sequence()?;
    let oid = fields.read_raw_oid()?;
    let parameters =
        fields.read_any().map(|value| value.encoded).filter(|&encoded| encoded != [tag::NULL, 0]);
    fields.is_empty().then_some((oid, parameters))
}

/// Reads a `Name`, and returns the type and the value of each of its attributes.
fn read_name<'a>(reader: &mut Reader<'a>) -> Option<Vec<(&'a [u8], Value<'a>)>> {
    let (mut components, mut name) = (reader.read_sequence()?, Vec::new());
    while !components.is_empty() {
        let mut attributes = components.read(tag::SET)?.fields();
        while !attributes.is_empty() {
            let mut fields = attributes.read_sequence()?;
            name.push(fields.read_raw_oid().zip(fields.read_any()).filter(|_| fields.is_empty())?);
        }
    }
    Some(name)
}

fn check_extensions(mut wrapper: Reader) -> Option<()> {
    let mut extensions = wrapper.read_sequence()?;
    while !extensions.is_empty() {
        let mut fields = extensions.read_sequence()?;
        let (_oid, _is_critical) = (fields.read_raw_oid()?, fields.read(BOOLEAN));
        fields.read_octets()?;
    }
    Some(())
}
