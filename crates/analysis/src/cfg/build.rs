//! Graph construction. The two front ends read instructions, branch targets and try ranges; the rest is shared.
//!
//! Until `number_blocks` runs, each `BlockId` in `branch_targets` and `handlers` is an instruction index.

use std::ops::Range;

use dexsmith_dex::{Body, Code, Instruction, Label, LabelIndex, Node, OpcodeKind, TypeIdx};

use super::{
    BlockId, BlockKind, BranchTarget, CodeElement, ControlFlowGraph, DecodedInstruction, EdgeKind,
    ExceptionHandler, GraphError, HandlerList, IndexRange, NONE,
};

type BuildResult<T = ()> = Result<T, GraphError>;

impl ControlFlowGraph {
    /// Replaces the graph with that of `code`. If try ranges overlap, the one stored first applies.
    pub fn build_from_code(&mut self, code: &Code<'_>) -> BuildResult {
        self.build_from_code_with(code, |_, _, _| {})
    }

    /// Like [`build_from_code`](Self::build_from_code), and calls `inspect` with the address and the kind of each
    /// element as it is decoded. That is faster than a second pass, which would mispredict every opcode again.
    pub fn build_from_code_with(
        &mut self,
        code: &Code<'_>,
        inspect: impl FnMut(u32, CodeElement, &Instruction),
    ) -> BuildResult {
        self.reset(code.units().len());
        let result = self.read_code(code, inspect);
        self.number_blocks();
        result
    }

    /// Replaces the graph with that of `body`. Labels and debug statements are not part of the graph, and a
    /// label at the end of the body, or one that is never placed, is not a valid target.
    pub fn build_from_body(&mut self, body: &Body) -> BuildResult {
        self.reset(body.statements.len());
        let result = self.read_body(body);
        self.number_blocks();
        result
    }

    fn read_code(
        &mut self,
        code: &Code<'_>,
        mut inspect: impl FnMut(u32, CodeElement, &Instruction),
    ) -> BuildResult {
        let mut items = code.instructions();
        while let Some(item) = items.next_undecoded() {
            if let Some(instruction) = item.instruction() {
                self.push_instruction(item.address, CodeElement::Instruction, instruction)?;
                inspect(item.address, CodeElement::Instruction, &instruction);
            } else {
                std::hint::cold_path();
                let element = if item.payload().is_some() { CodeElement::Payload } else { CodeElement::Raw };
                self.push_instruction(item.address, element, Instruction::default())?;
                inspect(item.address, element, &Instruction::default());
            }
        }
        for branch_index in 0..self.branches.len() {
            let index = self.branches[branch_index] as usize;
            let DecodedInstruction { instruction, address, .. } = &self.instructions[index];
            let (address, target) = (*address, instruction.target(*address));
            match instruction.opcode.kind() {
                OpcodeKind::Goto | OpcodeKind::If(_) => {
                    self.add_branch_target(index, EdgeKind::Jump, target)?
                }
                OpcodeKind::Switch if let Some(payload) = target.and_then(|target| code.payload(target)) => {
                    for (key, offset) in payload.cases() {
                        self.add_branch_target(
                            index,
                            EdgeKind::Case(key),
                            address.checked_add_signed(offset),
                        )?;
                    }
                }
                _ => {}
            }
        }
        if code.try_items().is_empty() { Ok(()) } else { self.read_code_tries(code) }
    }

    fn read_code_tries(&mut self, code: &Code<'_>) -> BuildResult {
        // The byte offset of each element of `handler_lists`, by which try items refer to it.
        let mut list_offsets = Vec::new();
        for (offset, handlers) in code.handler_lists().into_iter().flatten().flatten() {
            list_offsets.push(offset);
            self.add_handler_list(handlers.flatten().map(|handler| (handler.ty, handler.address)))?;
        }
        let mut covered_end = 0;
        for try_range in code.tries() {
            let list = list_offsets.binary_search(&try_range.handler_offset.into()).ok();
            self.add_try_range(try_range.start.max(covered_end)..try_range.end, list);
            covered_end = covered_end.max(try_range.end);
        }
        Ok(())
    }

    fn read_body(&mut self, body: &Body) -> BuildResult {
        for (address, statement) in (0..).zip(&body.statements) {
            let (element, instruction) = match &statement.node {
                Node::Label(_) | Node::Debug(_) | Node::InnerLine { .. } => continue,
                Node::Instruction(instruction) | Node::Branch(instruction, _) => {
                    (CodeElement::Instruction, *instruction)
                }
                Node::PackedSwitch { .. } | Node::SparseSwitch(_) | Node::ArrayData { .. } => {
                    (CodeElement::Payload, Instruction::default())
                }
                Node::Raw(_) => (CodeElement::Raw, Instruction::default()),
            };
            self.push_instruction(address, element, instruction)?;
        }
        let labels = LabelIndex::new(body);
        let label_address = |label: Label| labels.target_index(label) as u32;
        for branch_index in 0..self.branches.len() {
            let index = self.branches[branch_index] as usize;
            let statement = &body.statements[self.instructions[index].address as usize];
            let Node::Branch(instruction, label) = statement.node else { continue };
            let mut add_target =
                |kind, label| self.add_branch_target(index, kind, Some(label_address(label)));
            match (instruction.opcode.kind(), labels.target_node(label)) {
                (OpcodeKind::Goto | OpcodeKind::If(_), _) => add_target(EdgeKind::Jump, label)?,
                (OpcodeKind::Switch, Some(Node::PackedSwitch { first_key, targets })) => {
                    for (case_index, &target) in (0..).zip(targets) {
                        add_target(EdgeKind::Case(first_key.wrapping_add(case_index)), target)?;
                    }
                }
                (OpcodeKind::Switch, Some(Node::SparseSwitch(cases))) => {
                    cases.iter().try_for_each(|&(key, target)| add_target(EdgeKind::Case(key), target))?;
                }
                _ => {}
            }
        }
        for try_range in body.flatten_catches(label_address).map_err(GraphError::InvalidCatches)? {
            let list = self.handler_lists.len();
            self.add_handler_list(try_range.handlers.iter().map(|handler| (handler.ty, handler.address)))?;
            self.add_try_range(try_range.start..try_range.end, Some(list));
        }
        Ok(())
    }

    /// Empties the graph and prepares it for addresses below `address_count`.
    fn reset(&mut self, address_count: usize) {
        self.index_by_address.resize(address_count.max(self.index_by_address.len()), 0);
        self.instructions.clear();
        self.block_starts.clear();
        self.block_starts.push(0);
        self.dispatch_lists.clear();
        self.branches.clear();
        self.branch_targets.clear();
        self.handler_lists.clear();
        self.handlers.clear();
        self.target_count = 0;
        self.predecessors.take();
    }

    #[inline(always)]
    fn push_instruction(
        &mut self,
        address: u32,
        element: CodeElement,
        instruction: Instruction,
    ) -> BuildResult {
        let index = self.instructions.len();
        if index == self.options.max_instructions {
            return Err(GraphError::TooManyInstructions(index));
        }
        self.instructions.push(DecodedInstruction {
            instruction,
            address,
            element,
            block: NONE,
            handler_list: NONE,
            branch_targets: IndexRange::default(),
        });
        self.index_by_address[address as usize] = index as u32;
        if instruction.opcode.format().has_target() {
            self.branches.push(index as u32);
        }
        if !instruction.opcode.can_continue() {
            self.block_starts.push(index as u32 + 1);
        }
        Ok(())
    }

    /// Counts a branch target or a handler against the limit. If an instruction starts at `address`, makes it
    /// the start of a block and returns its index.
    #[inline]
    fn resolve_target(&mut self, address: Option<u32>) -> BuildResult<Option<BlockId>> {
        if self.target_count == self.options.max_edges {
            return Err(GraphError::TooManyEdges(self.target_count));
        }
        self.target_count += 1;
        let Some(index) = address.and_then(|address| self.find_instruction_index(address)) else {
            return Ok(None);
        };
        // Any value other than `NONE` keeps further edges from adding the same index to `block_starts`.
        if std::mem::replace(&mut self.instructions[index].block, 0) == NONE {
            self.block_starts.push(index as u32);
        }
        Ok(Some(BlockId::new(index)))
    }

    /// Adds an edge from the instruction at `index`. The edges of one instruction must be added consecutively.
    #[inline(always)]
    fn add_branch_target(&mut self, index: usize, kind: EdgeKind, address: Option<u32>) -> BuildResult {
        if let Some(block) = self.resolve_target(address)? {
            let (decoded, target_index) = (&mut self.instructions[index], self.branch_targets.len());
            let start =
                if decoded.has_branch_edges() { decoded.branch_targets.start as usize } else { target_index };
            decoded.branch_targets = IndexRange::new(start, target_index + 1);
            self.branch_targets.push(BranchTarget { block, kind });
        }
        Ok(())
    }

    /// Appends a list of `handlers`, each given as its exception type and its address.
    fn add_handler_list(&mut self, handlers: impl Iterator<Item = (Option<TypeIdx>, u32)>) -> BuildResult {
        let start = self.handlers.len();
        for (exception_type, address) in handlers {
            if let Some(block) = self.resolve_target(Some(address))? {
                self.handlers.push(ExceptionHandler { exception_type, block });
            }
        }
        let handlers = IndexRange::new(start, self.handlers.len());
        self.handler_lists.push(HandlerList { handlers, entry_block: BlockId(NONE) });
        Ok(())
    }

    /// Gives each throwing instruction that starts within `addresses` an exception edge to the handler list at
    /// index `list`.
    fn add_try_range(&mut self, addresses: Range<u32>, list: Option<usize>) {
        let [start, end] = [addresses.start, addresses.end.max(addresses.start)]
            .map(|address| self.instructions.partition_point(|decoded| decoded.address < address));
        if self.options.block_kind == BlockKind::Basic {
            self.block_starts.extend([start as u32, end as u32]);
        }
        let has_handlers =
            |&list: &usize| !self.handler_lists[list].handlers.slice(&self.handlers).is_empty();
        let Some(list) = list.filter(has_handlers) else { return };
        for decoded in &mut self.instructions[start..end] {
            if self.options.exception_edges.includes(decoded.instruction.opcode) {
                decoded.handler_list = list as u32;
            }
        }
    }

    /// Assigns the block identifiers, and converts each target from an instruction index to a block.
    fn number_blocks(&mut self) {
        if self.options.block_kind == BlockKind::Basic {
            for (index, decoded) in (0..).zip(&self.instructions) {
                if decoded.element == CodeElement::Payload {
                    self.block_starts.extend([index, index + 1]);
                } else if matches!(decoded.instruction.opcode.kind(), OpcodeKind::If(_) | OpcodeKind::Switch)
                {
                    self.block_starts.push(index + 1);
                }
            }
        }
        self.block_starts.sort_unstable();
        self.block_starts.dedup();
        self.block_starts.pop_if(|start| *start as usize == self.instructions.len());
        for (block, &start) in (0..).zip(&self.block_starts) {
            self.instructions[start as usize].block = block;
        }

        let branch_blocks = self.branch_targets.iter_mut().map(|target| &mut target.block);
        for block in branch_blocks.chain(self.handlers.iter_mut().map(|handler| &mut handler.block)) {
            *block = BlockId(self.instructions[block.index()].block);
        }
        for (list_index, list) in (0..).zip(&mut self.handler_lists) {
            match list.handlers.slice(&self.handlers) {
                [] => {}
                [only_handler] => list.entry_block = only_handler.block,
                _ => {
                    list.entry_block = BlockId::new(self.block_starts.len() + self.dispatch_lists.len());
                    self.dispatch_lists.push(list_index);
                }
            }
        }
    }
}
