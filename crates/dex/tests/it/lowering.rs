//! Lifting and lowering. Block N of a generated method starts with the marker `const v0, N`, which identifies
//! the target of each branch, try and line event in the encoded result.

use dexsmith_dex::{
    Body, Catch, Code, CodeOff, DebugEvent, DecodedElement, DexFile, Fragment, FragmentFile, Instruction,
    Label, Lowering, Node, Opcode, OpcodeKind, Pool, TypeIdx,
};
use proptest::collection::vec;
use proptest::prelude::*;

const BLOCK_COUNT: u32 = 6;

#[derive(Debug, Clone)]
struct Block {
    line: u32,
    /// The number of `const-string` instructions after the marker.
    string_count: usize,
    /// The block's terminator. `goto` and `if` use only the first of `targets`.
    exit: Opcode,
    targets: Vec<u32>,
    /// The index of the block that handles this block's exceptions.
    handler: Option<u32>,
}

fn generate_blocks() -> impl Strategy<Value = Vec<Block>> {
    // Widening grows these blocks by half, which moves branch offsets out of the 8-bit and 16-bit ranges.
    let string_count = prop_oneof![6 => 0..4usize, 3 => 40..64usize, 1 => 11_000..23_000usize];
    let exit = prop::sample::select(
        &[Opcode::GOTO, Opcode::IF_EQZ, Opcode::PACKED_SWITCH, Opcode::SPARSE_SWITCH][..],
    );
    let parts = (
        prop_oneof![0..20u32, any::<u32>()],
        string_count,
        exit,
        vec(0..BLOCK_COUNT, 1..4),
        prop::option::of(0..BLOCK_COUNT),
    );
    let block = parts.prop_map(|(line, string_count, exit, mut targets, handler)| {
        targets.truncate(if exit.kind() == OpcodeKind::Switch { 3 } else { 1 });
        Block { line, string_count, exit, targets, handler }
    });
    vec(block, BLOCK_COUNT as usize)
}

fn build_body(blocks: &[Block]) -> Body {
    let (mut body, mut payloads) =
        (Body { registers: 1, label_count: BLOCK_COUNT + 1, ..Body::default() }, Vec::new());
    for (index, block) in (0..).zip(blocks) {
        body.push(Node::Label(Label(index)), 0);
        body.push(Node::Debug(DebugEvent::Line(block.line)), 0);
        body.push(Node::Instruction(Instruction::new(Opcode::CONST, &[0]).with_literal(index.into())), 0);
        (0..block.string_count)
            .for_each(|_| body.push(Node::Instruction(Instruction::new(Opcode::CONST_STRING, &[0])), 0));
        let targets = block.targets.iter().copied().map(Label);
        let payload = match block.exit {
            Opcode::PACKED_SWITCH => Some(Node::PackedSwitch { first_key: 0, targets: targets.collect() }),
            Opcode::SPARSE_SWITCH => Some(Node::SparseSwitch((0..).zip(targets).collect())),
            _ => None,
        };
        let label = if payload.is_some() { body.new_label() } else { Label(block.targets[0]) };
        payloads.extend(payload.into_iter().flat_map(|payload| [Node::Label(label), payload]));
        body.push(Node::Branch(Instruction::new(block.exit, &[]), label), 0);
        let (start, end) = (Label(index), Label(index + 1));
        body.catches.extend(block.handler.map(|handler_index| Catch {
            start,
            end,
            ty: None,
            handler: Label(handler_index),
            origin: 0,
        }));
    }
    let tail =
        [Node::Label(Label(BLOCK_COUNT)), Node::Instruction(Instruction::new(Opcode::RETURN_VOID, &[]))];
    tail.into_iter().chain(payloads).for_each(|node| body.push(node, 0));
    body
}

fn lower_body(body: &Body) -> (FragmentFile, CodeOff) {
    let (mut fragment, mut lowering) = (Fragment::default(), Lowering::default());
    fragment.intern_string(Default::default());
    lowering.lower(body).unwrap();
    let offset = fragment.add_code(&lowering);
    (fragment.finish().unwrap(), offset)
}

fn decode_instruction_at(code: &Code<'_>, address: u32) -> Instruction {
    Instruction::decode(&code.units()[address as usize..]).unwrap()
}

/// Returns the index of the block that starts at `address`.
fn find_block_at(code: &Code<'_>, address: u32) -> u32 {
    let marker = decode_instruction_at(code, address);
    assert_eq!(marker.opcode, Opcode::CONST);
    marker.literal as u32
}

/// Returns the indices of the blocks that the branch at `address` reaches if its original condition is true.
fn find_branch_targets(code: &Code<'_>, address: u32) -> Vec<u32> {
    let branch = decode_instruction_at(code, address);
    let target = branch.target(address).unwrap();
    match branch.opcode.kind() {
        OpcodeKind::If(_) if branch.opcode == Opcode::IF_NEZ => {
            assert_eq!(target, address + 5, "the inverted condition skips one goto/32");
            find_branch_targets(code, address + 2)
        }
        OpcodeKind::Switch => {
            assert_eq!(target % 2, 0, "a payload is aligned");
            let cases = code.payload(target).unwrap().cases();
            cases.map(|(_, offset)| find_block_at(code, address.strict_add_signed(offset))).collect()
        }
        _ => vec![find_block_at(code, target)],
    }
}

fn assert_matches_blocks(dex: &DexFile<'_>, offset: CodeOff, blocks: &[Block], load: Opcode) {
    let code = dex.code(offset).unwrap();
    let find_addresses = |opcode| {
        let has_opcode = move |decoded| matches!(decoded, DecodedElement::Instruction(instruction) if instruction.opcode == opcode);
        Vec::from_iter(
            code.instructions().filter(|&(_, decoded)| has_opcode(decoded)).map(|(address, _)| address),
        )
    };
    let boundaries = [find_addresses(Opcode::CONST), find_addresses(Opcode::RETURN_VOID)].concat();
    let events = dex.debug_info(code.debug_info().unwrap()).unwrap().events().map(Result::unwrap);
    let lines = boundaries.iter().zip(blocks).map(|(&start, block)| (start, DebugEvent::Line(block.line)));
    assert_eq!(Vec::from_iter(events), Vec::from_iter(lines));

    assert_eq!(find_addresses(load).len(), blocks.iter().map(|block| block.string_count).sum::<usize>());
    for (block, &[start, end]) in blocks.iter().zip(boundaries.array_windows()) {
        let exit = start + 3 + (block.string_count * load.format().units()) as u32;
        assert_eq!(find_branch_targets(&code, exit), block.targets);
        // A block that exceeds the maximum length of a `try_item` has several, which must cover it exactly.
        let mut covered = start;
        for range in code.tries().filter(|range| (start..end).contains(&range.start)) {
            assert_eq!(std::mem::replace(&mut covered, range.end), range.start);
            let handlers =
                range.handlers().unwrap().map(|handler| find_block_at(&code, handler.unwrap().address));
            assert_eq!(Vec::from_iter(handlers), Vec::from_iter(block.handler));
        }
        assert_eq!(covered, if block.handler.is_some() { end } else { start });
    }
}

proptest! {
    #![proptest_config(crate::create_seeded_config(40))]

    #[test]
    fn widening_preserves_branches_switches_tries_and_lines(blocks in generate_blocks()) {
        let (narrow, offset) = lower_body(&build_body(&blocks));
        assert_matches_blocks(&narrow.dex(), offset, &blocks, Opcode::CONST_STRING);

        let mut lifted = Body::lift(&narrow.dex(), offset).unwrap();
        prop_assert!(lower_body(&lifted).0.dex().bytes() == narrow.dex().bytes());

        lifted.map_indices(|entry| Ok::<_, ()>(entry.index + (u32::from(entry.pool == Pool::String) << 16))).unwrap();
        let (wide, offset) = lower_body(&lifted);
        assert_matches_blocks(&wide.dex(), offset, &blocks, Opcode::CONST_STRING_JUMBO);
    }

    #[test]
    fn overlapping_catches_select_first_matching_handler(ranges in vec((0..BLOCK_COUNT, 0..BLOCK_COUNT, 0..4u32, 0..BLOCK_COUNT), 1..8)) {
        let mut body = Body { label_count: BLOCK_COUNT, ..Body::default() };
        for index in 0..BLOCK_COUNT {
            body.push(Node::Label(Label(index)), 0);
            body.push(Node::Instruction(Instruction::default()), 0);
        }
        body.catches.extend(ranges.into_iter().map(|(a, b, ty, handler)| {
            let ty = ty.checked_sub(1).map(TypeIdx);
            Catch { start: Label(a.min(b)), end: Label(a.max(b)), ty, handler: Label(handler), origin: 0 }
        }));
        let (file, offset) = lower_body(&body);
        let code = file.dex().code(offset).unwrap();
        prop_assert!(code.tries().flat_map(|range| [range.start, range.end]).is_sorted());
        for (address, thrown) in (0..BLOCK_COUNT).flat_map(|address| (0..4).map(move |ty| (address, TypeIdx(ty)))) {
            let can_catch = |ty: Option<TypeIdx>| ty.is_none_or(|ty| ty == thrown);
            let expected = body.catches.iter().find(|catch| (catch.start.0..catch.end.0).contains(&address) && can_catch(catch.ty));
            let tries = code.tries().filter(|range| (range.start..range.end).contains(&address));
            let actual = tries.flat_map(|range| range.handlers().unwrap()).map(Result::unwrap).find(|handler| can_catch(handler.ty));
            prop_assert_eq!(actual.map(|handler| handler.address), expected.map(|catch| catch.handler.0));
        }
    }
}

#[test]
fn preserves_line_event_inside_instruction() {
    let mut body = Body { registers: 1, ..Body::default() };
    let nodes = [
        Node::Debug(DebugEvent::Line(1)),
        Node::Instruction(Instruction::new(Opcode::CONST, &[0])),
        Node::InnerLine { line: 2, distance: 2 },
        Node::InnerLine { line: 3, distance: 1 },
        Node::Debug(DebugEvent::Line(4)),
        Node::Instruction(Instruction::new(Opcode::RETURN_VOID, &[])),
    ];
    nodes.iter().for_each(|node| body.push(node.clone(), 0));
    let (fragment, offset) = lower_body(&body);
    let dex = fragment.dex();
    let events = dex.debug_info(dex.code(offset).unwrap().debug_info().unwrap()).unwrap().events();
    assert!(events.map(Result::unwrap).eq((0..4).map(|unit| (unit, DebugEvent::Line(unit + 1)))));
    assert!(
        Body::lift(&dex, offset).unwrap().statements.into_iter().map(|statement| statement.node).eq(nodes)
    );
}
