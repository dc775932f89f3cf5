//! Properties of the round trip: print, assemble, link and print again.

use dexsmith_dex::{DexFile, Instruction, Pool};
use dexsmith_smali::print::Options;
use proptest::prelude::*;

use super::malformed::build_dex_with_units;
use crate::support::{build_dex, check_property, format_class, print_first_class};

/// Generates the code units of one instruction with valid registers, a near target and a small index. Some
/// targets and indices are out of range, which produces `.raw` directives.
fn generate_instruction() -> impl Strategy<Value = Vec<u16>> {
    (1..=u8::MAX, any::<[u16; 4]>(), any::<[u8; 5]>(), -6..7i64, 0..3u32).prop_map(
        |(code, tail, registers, offset, index)| {
            let random_units: Vec<_> = [u16::from(code)].into_iter().chain(tail).map(Into::into).collect();
            let Some(mut instruction) = Instruction::decode(&random_units) else { return vec![code.into()] };
            let format = instruction.opcode.format();
            let count = usize::from(instruction.count);
            instruction.registers[..count]
                .iter_mut()
                .zip(registers)
                .for_each(|(slot, register)| *slot = u16::from(register % 7));
            if format.is_range() {
                instruction.registers[0] = 0;
            }
            if format.has_target() {
                instruction.literal = if offset == 0 { 1 } else { offset };
            }
            (instruction.index, instruction.proto.0) = (index, 0);
            // The last type is `V`, which no instruction may name.
            if instruction.opcode.pool() == Some(Pool::Type) && index == 2 {
                instruction.index = 9;
            }
            let mut bytes = Vec::new();
            instruction.encode(&mut bytes).unwrap();
            bytes.as_chunks().0.iter().map(|&unit| u16::from_le_bytes(unit)).collect()
        },
    )
}

#[test]
fn arbitrary_code_round_trips() {
    let read_units = |bytes: &[u8]| {
        let dex = DexFile::parse(bytes).unwrap();
        dex.code(dex.class(0).unwrap().methods[0].code.unwrap()).unwrap().units().to_vec()
    };
    check_property(
        400,
        (prop::collection::vec(generate_instruction(), 1..24), any::<[bool; 3]>()),
        |(code, [a, b, c])| {
            let options =
                Options::default().with_sequential_labels(a).with_implicit_references(b).with_use_locals(c);
            let original = build_dex_with_units(&code.concat(), ".catchall {:start .. :end} :start");
            let (text, _) = print_first_class(&original, &options);
            let rebuilt = build_dex(&text);
            assert_eq!(print_first_class(&rebuilt, &options).0, text);
            assert_eq!(read_units(&rebuilt), read_units(&original));
        },
    );
}

#[test]
fn floating_point_values_keep_bit_patterns() {
    let tiny = 0..5000u64;
    let doubles = prop_oneof![any::<u64>(), tiny, (0..4096u64).prop_map(|exponent| exponent << 52)];
    check_property(400, doubles, |bits| {
        let (double, float) = (f64::from_bits(bits), f32::from_bits((bits >> 32 | bits) as u32));
        let double = if double.is_finite() { format!("{double:e}") } else { "Infinity".into() };
        let float = if float.is_finite() { format!("{float:e}") } else { "Infinity".into() };
        let original =
            build_dex(&format_class(&format!(".field static d:D = {double}\n.field static f:F = {float}f")));
        assert_eq!(build_dex(&print_first_class(&original, &Options::default()).0), original);
    });
}
