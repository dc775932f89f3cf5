//! Encoded values.

use dexsmith_base::{Budget, BudgetKind};
use dexsmith_dex::{
    Cursor, EncodedValue, FieldIdx, MAX_VALUE_DEPTH, MethodHandleIdx, MethodIdx, ProtoIdx, StringIdx,
    TypeIdx, Value,
};
use proptest::prelude::*;

fn encode_value(value: Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    value.write(&mut bytes);
    bytes
}

#[test]
fn encodes_values_in_shortest_form() {
    let cases: [(Value, &[u8]); 11] = [
        (Value::Int(0), &[0x04, 0]),
        (Value::Int(-128), &[0x04, 0x80]),
        (Value::Int(128), &[0x24, 0x80, 0]),
        (Value::Char(128), &[0x03, 0x80]),
        (Value::Long(i64::MIN), &[0xe6, 0, 0, 0, 0, 0, 0, 0, 0x80]),
        (Value::Float(1f32.to_bits()), &[0x30, 0x80, 0x3f]),
        (Value::Double(2f64.to_bits()), &[0x11, 0x40]),
        (Value::Double(0), &[0x11, 0]),
        (Value::String(StringIdx(0x100)), &[0x37, 0, 1]),
        (Value::Null, &[0x1e]),
        (Value::Boolean(true), &[0x3f]),
    ];
    for (value, bytes) in cases {
        assert_eq!(encode_value(value), bytes, "{value:?}");
        assert_eq!(Value::read(&mut Cursor::new(bytes, 0)).unwrap(), value);
    }
}

#[test]
fn rejects_malformed_values() {
    // An unknown value type, a two-byte `VALUE_BYTE`, a truncated int, and an array longer than the input.
    for bytes in [&[0x01, 0][..], &[0x20, 0, 0], &[0x24, 0], &[0x1c, 0xff, 0xff, 0xff, 0x7f]] {
        assert!(EncodedValue::skip(&mut Cursor::new(bytes, 0)).unwrap_err().offset().is_some());
    }
}

#[test]
fn limits_nesting_depth() {
    let skip =
        |depth| EncodedValue::skip(&mut Cursor::new(&[[0x1c, 1].repeat(depth), vec![0x1e]].concat(), 0));
    assert!(skip(MAX_VALUE_DEPTH).is_ok());
    assert_eq!(skip(1_000_000).unwrap_err().message(), "values nest more than 128 deep");
}

proptest! {
    #![proptest_config(crate::create_seeded_config(1_000))]

    #[test]
    fn every_value_type_round_trips(bits: i64, right in 0..64u32, left in 0..64u32) {
        let (low, high) = (bits >> right, (bits << left) as u64);
        let index = low as u32;
        let values = [
            Value::Byte(low as i8),
            Value::Short(low as i16),
            Value::Char(low as u16),
            Value::Int(low as i32),
            Value::Long(low),
            Value::Float((high >> 32) as u32),
            Value::Double(high),
            Value::MethodType(ProtoIdx(index)),
            Value::MethodHandle(MethodHandleIdx(index)),
            Value::String(StringIdx(index)),
            Value::Type(TypeIdx(index)),
            Value::Field(FieldIdx(index)),
            Value::Method(MethodIdx(index)),
            Value::Enum(FieldIdx(index)),
            Value::Annotation { ty: TypeIdx(index), len: 0 },
            Value::Boolean(low < 0),
        ];
        let head = Value::Array { len: values.len() as u32 };
        let tokens = [&[head], &values[..]].concat();
        let bytes: Vec<_> = tokens.iter().copied().flat_map(encode_value).collect();
        let (mut cursor, mut read) = (Cursor::new(&bytes, 0), Vec::new());
        let budget = Budget::without_inputs(BudgetKind::Reading);
        EncodedValue::read(cursor).unwrap().walk(&mut budget.local(), |token| read.push(token)).unwrap();
        EncodedValue::skip(&mut cursor).unwrap();
        prop_assert_eq!((read, cursor.offset()), (tokens, bytes.len()));
    }
}
