//! LEB128 and MUTF-8.

use dexsmith_dex::{Cursor, Mutf8, Mutf8Buf, leb128};
use proptest::collection::vec;
use proptest::prelude::*;

fn encode_with<T>(write: fn(&mut Vec<u8>, T), value: T) -> Vec<u8> {
    let mut bytes = Vec::new();
    write(&mut bytes, value);
    bytes
}

#[test]
fn reads_and_writes_leb128_variants() {
    let create_cursor = || Cursor::new(&[0x80, 0x7f], 0);
    assert_eq!(create_cursor().read_sleb().unwrap(), -128);
    assert_eq!(create_cursor().read_uleb().unwrap(), 16256);
    assert_eq!(create_cursor().read_uleb_p1().unwrap(), Some(16255));
    assert_eq!(encode_with(leb128::write_unsigned, 300), [0xac, 0x02]);
    assert_eq!(encode_with(leb128::write_signed, -128), [0x80, 0x7f]);
    assert_eq!(encode_with(leb128::write_plus_one, None), [0]);
}

#[test]
fn leb128_stops_at_fifth_byte_and_fails_at_end_of_input() {
    let mut cursor = Cursor::new(&[0xff; 6], 0);
    assert_eq!((cursor.read_uleb().unwrap(), cursor.offset()), (u32::MAX, 5));
    assert_eq!(cursor.read_uleb().unwrap_err().offset(), Some(6));
}

#[test]
fn encodes_and_sorts_mutf8_examples() {
    let cases: [(&str, &[u8], usize); 3] =
        [("café", b"caf\xc3\xa9", 4), ("\u{1f600}", b"\xed\xa0\xbd\xed\xb8\x80", 2), ("\0", b"\xc0\x80", 1)];
    for (text, bytes, units) in cases {
        assert_eq!(Mutf8Buf::from(text).as_mutf8().as_bytes(), bytes);
        assert_eq!((&*Mutf8::new(bytes).to_str_lossy(), Mutf8::new(bytes).len_utf16()), (text, units));
    }
    assert_eq!(Mutf8Buf::from_iter([0xd800]).as_mutf8().as_bytes(), b"\xed\xa0\x80");
    // UTF-8 byte order would swap the last two strings, and MUTF-8 byte order would sort NUL later.
    assert!(["", "\0", "\u{1}", "é", "\u{1f600}", "\u{ffff}"].map(Mutf8Buf::from).is_sorted());
}

/// Generates UTF-16 units of every encoded length, with frequent NULs and surrogates.
fn generate_units() -> impl Strategy<Value = Vec<u16>> {
    vec(prop_oneof![0..2u16, 0x7e..0x82u16, 0x7fe..0x802u16, 0xd800..0xe000u16, any::<u16>()], 0..12)
}

proptest! {
    #![proptest_config(crate::create_seeded_config(1_000))]

    #[test]
    fn leb128_is_minimal_and_round_trips(bits: u32, shift in 0..32u32) {
        let (unsigned, signed) = (bits >> shift, bits as i32 >> shift);
        let bytes = encode_with(leb128::write_unsigned, unsigned);
        prop_assert_eq!(Cursor::new(&bytes, 0).read_uleb().unwrap(), unsigned);
        prop_assert_eq!(bytes.len() as u32, unsigned.max(1).ilog2() / 7 + 1);
        prop_assert_eq!(encode_with(leb128::write_plus_one, unsigned.checked_sub(1)), bytes);

        let bytes = encode_with(leb128::write_signed, signed);
        prop_assert_eq!(Cursor::new(&bytes, 0).read_sleb().unwrap(), signed);
        prop_assert_eq!(bytes.len() as u32, (33 - signed.max(!signed).leading_zeros()).div_ceil(7));
    }

    #[test]
    fn mutf8_round_trips_any_utf16_units(units in generate_units()) {
        let text = Mutf8Buf::from_iter(units.iter().copied());
        prop_assert!(!text.as_mutf8().as_bytes().contains(&0));
        prop_assert_eq!(text.as_mutf8().len_utf16(), units.len());
        prop_assert_eq!(text.as_mutf8().to_str_lossy(), String::from_utf16_lossy(&units));
        prop_assert_eq!(Vec::from_iter(text.as_mutf8().units()), units);
    }

    #[test]
    fn mutf8_sorts_by_utf16_unit(shared in generate_units(), a in generate_units(), b in generate_units()) {
        let build_string = |tail: &[u16]| Mutf8Buf::from_iter(shared.iter().chain(tail).copied());
        prop_assert_eq!(build_string(&a).cmp(&build_string(&b)), a.cmp(&b));
    }
}
