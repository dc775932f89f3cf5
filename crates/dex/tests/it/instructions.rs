//! The opcode table, and each format's encoding.

use dexsmith_dex::Format::*;
use dexsmith_dex::raw::U16;
use dexsmith_dex::{EncodeError, Instruction, Opcode, OpcodeKind, ProtoIdx};
use proptest::prelude::*;

fn decode_units(units: &[u16]) -> Option<Instruction> {
    Instruction::decode(&units.iter().copied().map(U16::new).collect::<Vec<_>>())
}

fn encode_instruction(instruction: Instruction) -> Result<Vec<u16>, EncodeError> {
    let mut bytes = Vec::new();
    instruction.encode(&mut bytes)?;
    Ok(bytes.as_chunks().0.iter().copied().map(u16::from_le_bytes).collect())
}

fn create_instruction(mnemonic: &str, registers: &[u16]) -> Instruction {
    Instruction::new(Opcode::from_mnemonic(mnemonic.as_bytes()).unwrap(), registers)
}

/// The units follow the specification's table of formats.
#[test]
fn each_format_encodes_operands_as_specified() {
    let make_polymorphic = |call: Instruction| Instruction { proto: ProtoIdx(8), ..call.with_index(7u32) };
    let create_range_call =
        |mnemonic| Instruction::range(create_instruction(mnemonic, &[]).opcode, 0x1234, 9);
    let cases: [(Instruction, &[u16]); 28] = [
        (create_instruction("return-void", &[]), &[0x000e]),
        (create_instruction("move", &[1, 2]), &[0x2101]),
        (create_instruction("const/4", &[0]).with_literal(1), &[0x1012]),
        (create_instruction("const/4", &[3]).with_literal(-8), &[0x8312]),
        (create_instruction("throw", &[0xab]), &[0xab27]),
        (create_instruction("goto", &[]).with_literal(-2), &[0xfe28]),
        (create_instruction("goto/16", &[]).with_literal(-2), &[0x0029, 0xfffe]),
        (create_instruction("move/from16", &[1, 0x1234]), &[0x0102, 0x1234]),
        (create_instruction("if-eqz", &[1]).with_literal(5), &[0x0138, 5]),
        (create_instruction("const/16", &[1]).with_literal(-1), &[0x0113, 0xffff]),
        (create_instruction("const/high16", &[1]).with_literal(-0x8000_0000), &[0x0115, 0x8000]),
        (create_instruction("const-wide/high16", &[1]).with_literal(0x4000 << 48), &[0x0119, 0x4000]),
        (create_instruction("const-string", &[1]).with_index(0xbeefu32), &[0x011a, 0xbeef]),
        (create_instruction("add-int", &[1, 2, 3]), &[0x0190, 0x0302]),
        (create_instruction("add-int/lit8", &[1, 2]).with_literal(-3), &[0x01d8, 0xfd02]),
        (create_instruction("if-eq", &[1, 2]).with_literal(3), &[0x2132, 3]),
        (create_instruction("add-int/lit16", &[1, 2]).with_literal(-3), &[0x21d0, 0xfffd]),
        (create_instruction("iget", &[1, 2]).with_index(3u32), &[0x2152, 3]),
        (create_instruction("goto/32", &[]).with_literal(0x1_0002), &[0x002a, 2, 1]),
        (create_instruction("move/16", &[0x100, 0x200]), &[0x0003, 0x100, 0x200]),
        (create_instruction("const", &[1]).with_literal(-2), &[0x0114, 0xfffe, 0xffff]),
        (create_instruction("packed-switch", &[1]).with_literal(0x1_0002), &[0x012b, 2, 1]),
        (create_instruction("const-string/jumbo", &[1]).with_index(0x1_0002u32), &[0x011b, 2, 1]),
        (create_instruction("invoke-static", &[1, 2, 3, 4, 6]).with_index(7u32), &[0x5671, 7, 0x4321]),
        (create_range_call("invoke-static/range").with_index(7u32), &[0x0977, 7, 0x1234]),
        (make_polymorphic(create_instruction("invoke-polymorphic", &[1, 2])), &[0x20fa, 7, 0x0021, 8]),
        (make_polymorphic(create_range_call("invoke-polymorphic/range")), &[0x09fb, 7, 0x1234, 8]),
        (create_instruction("const-wide", &[1]).with_literal(0x0004_0003_0002_0001), &[0x0118, 1, 2, 3, 4]),
    ];
    for (instruction, units) in cases {
        assert_eq!(encode_instruction(instruction).unwrap(), units, "{instruction:?}");
        assert_eq!(decode_units(units), Some(instruction));
    }
}

#[test]
fn opcode_table_covers_instruction_set() {
    let unused: Vec<_> = (0..=255).filter(|&byte| Opcode(byte).kind() == OpcodeKind::Unused).collect();
    assert_eq!(unused, Vec::from_iter((0x3e..=0x43).chain([0x73, 0x79, 0x7a]).chain(0xe3..=0xf9)));
    assert!(unused.iter().all(|&byte| decode_units(&[byte.into(), 0, 0, 0, 0]).is_none()));
    assert!(Opcode::all().all(|opcode| Opcode::from_mnemonic(opcode.mnemonic().as_bytes()) == Some(opcode)));
}

#[test]
fn canonical_opcode_differs_only_in_mnemonic_suffix() {
    let get_stem = |opcode: Opcode| opcode.mnemonic().split('/').next();
    let takes_literal = |opcode: Opcode| opcode.format().has_literal();
    for (left, right) in Opcode::all().flat_map(|left| Opcode::all().map(move |right| (left, right))) {
        let are_variants = get_stem(left) == get_stem(right) && takes_literal(left) == takes_literal(right);
        assert_eq!(left.canonical() == right.canonical(), are_variants, "{left} and {right}");
        if are_variants {
            assert_eq!((left.kind(), left.can_throw()), (right.kind(), right.can_throw()));
        }
    }
}

#[test]
fn canonical_registers_expand_two_address_forms_and_ranges() {
    let list_registers = |instruction: Instruction| Vec::from_iter(instruction.canonical_registers());
    assert_eq!(list_registers(Instruction::new(Opcode::SUB_INT_2ADDR, &[1, 2])), [1, 1, 2]);
    assert_eq!(list_registers(Instruction::new(Opcode::NEG_INT, &[1, 2])), [1, 2]);
    assert_eq!(list_registers(Instruction::range(Opcode::INVOKE_STATIC_RANGE, 7, 3)), [7, 8, 9]);
}

#[test]
fn inverted_opcode_has_negated_condition() {
    for opcode in Opcode::all() {
        let expected = match opcode.kind() {
            OpcodeKind::If(condition) => Some((OpcodeKind::If(condition.negated()), opcode.format())),
            _ => None,
        };
        assert_eq!(opcode.inverted().map(|inverted| (inverted.kind(), inverted.format())), expected);
    }
}

#[test]
fn only_integer_division_throws_among_binary_operations() {
    assert!(Opcode::DIV_INT_LIT8.can_throw() && Opcode::REM_LONG_2ADDR.can_throw());
    assert!(!Opcode::DIV_FLOAT.can_throw() && !Opcode::ADD_INT.can_throw());
}

#[test]
fn rejects_out_of_range_operands() {
    assert_eq!(
        encode_instruction(create_instruction("move", &[0, 16])),
        Err(EncodeError::Register { operand_index: 1, register: 16, max: 15 })
    );
    assert_eq!(
        encode_instruction(create_instruction("invoke-static", &[0; 6])),
        Err(EncodeError::TooManyRegisters)
    );
    assert_eq!(
        encode_instruction(create_instruction("const/4", &[0]).with_literal(8)),
        Err(EncodeError::Literal { min: -8, max: 7 })
    );
    assert_eq!(
        encode_instruction(create_instruction("const/high16", &[0]).with_literal(1)),
        Err(EncodeError::LowBits)
    );
    assert_eq!(
        encode_instruction(create_instruction("const-string", &[0]).with_index(0x1_0000u32)),
        Err(EncodeError::Index)
    );
}

proptest! {
    #![proptest_config(crate::create_seeded_config(200))]

    #[test]
    fn every_opcode_round_trips(mut units: [u16; 5]) {
        for opcode in Opcode::all() {
            units[0] = units[0] & 0xff00 | u16::from(opcode.0);
            let (format, length) = (opcode.format(), opcode.format().units());
            prop_assert_eq!(decode_units(&units[..length - 1]), None);
            let Some(instruction) = decode_units(&units[..length]) else {
                prop_assert!(format.is_list() && units[0] >> 12 > 5);
                continue;
            };
            let encoded = encode_instruction(instruction).unwrap();
            prop_assert_eq!(decode_units(&encoded), Some(instruction));
            // The excluded formats have unused bits, which the encoder writes as zero.
            if !matches!(format, F10x | F20t | F30t | F32x | F35c | F45cc) {
                prop_assert_eq!(&encoded, &units[..length]);
            }
        }
    }
}
