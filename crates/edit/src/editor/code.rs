//! Instruction-level editing of one method.

use dexsmith_base::{Error, ItemRef, Mutf8, Mutf8Buf, Result};
use dexsmith_dex::{
    Body, Code, DexFile, FieldIdx, Fragment, Instruction, Label, Method, MethodIdx, Node, Pool, Reference,
    RegisterShift, Statement, StringIdx, TypeIdx,
};

use crate::transaction::FIRST_NEW_ORIGIN;

/// The code of one method, with labels in place of addresses.
///
/// An *index* identifies a statement of the [`Body`]. Inserting or removing a statement shifts the indices after
/// it, so make several edits in descending order of index. Branch offsets, try ranges, payload alignment and
/// the width of `const-string` are computed when the edit ends.
#[derive(Debug)]
pub struct CodeEditor<'e> {
    body: Body,
    fragment: &'e mut Fragment,
    reference: &'e ItemRef,
    is_static: bool,
    /// The code that `body` was lifted from, with its file. `None` for a new method.
    input: Option<(&'e DexFile<'e>, Code<'e>)>,
}

impl<'e> CodeEditor<'e> {
    /// Calls `edit` on `body`, the code of `method`, and returns the result.
    pub(super) fn run(
        body: Body,
        fragment: &'e mut Fragment,
        reference: &'e ItemRef,
        method: &Method,
        input: Option<(&'e DexFile<'e>, Code<'e>)>,
        edit: impl FnOnce(&mut CodeEditor<'_>) -> Result<()>,
    ) -> Result<Body> {
        let mut editor = Self { body, fragment, reference, is_static: method.is_static(), input };
        edit(&mut editor).map(|()| editor.body).map_err(|error| error.in_item(reference.clone()))
    }

    /// Returns the reference of the method.
    pub fn method(&self) -> &ItemRef {
        self.reference
    }

    /// Returns true if the method has no `this` parameter.
    pub fn is_static(&self) -> bool {
        self.is_static
    }

    /// Returns the statements, the handlers and the frame size.
    pub fn body(&self) -> &Body {
        &self.body
    }

    /// Returns the body for edits that the other methods do not cover, such as adding a handler.
    pub fn body_mut(&mut self) -> &mut Body {
        &mut self.body
    }

    /// Returns each instruction with its index, in order.
    pub fn instructions(&self) -> Vec<(usize, Instruction)> {
        let statements = self.body.statements.iter().enumerate();
        statements.filter_map(|(index, statement)| Some((index, *statement.node.instruction()?))).collect()
    }

    /// Returns the class, field or method that the instruction at `index` references. `None` if it has no such
    /// operand, or if this editor added the instruction.
    pub fn referenced_item(&self, index: usize) -> Option<ItemRef> {
        self.find_input_operand(index).and_then(|(dex, reference)| dex.item_ref(reference).ok())
    }

    /// Returns the string that the instruction at `index` loads. `None` if it is not a `const-string`, or if this
    /// editor added the instruction.
    pub fn referenced_string(&self, index: usize) -> Option<Mutf8<'e>> {
        let (dex, reference) =
            self.find_input_operand(index).filter(|(_, operand)| operand.pool == Pool::String)?;
        dex.string(StringIdx(reference.index)).ok()
    }

    fn find_input_operand(&self, index: usize) -> Option<(&'e DexFile<'e>, Reference)> {
        let (dex, code) = self.input.as_ref()?;
        let statement = self.body.statements.get(index).filter(|statement| !statement.node.is_marker())?;
        let instruction = Instruction::decode(code.units().get(statement.origin as usize..)?)?;
        Some((dex, instruction.reference()?))
    }

    /// Inserts `instructions` before the statement at `index`. Labels are statements too, so a branch to the
    /// instruction at `index` executes the inserted instructions first.
    ///
    /// # Panics
    ///
    /// Panics if `index` is greater than the number of statements.
    pub fn insert(&mut self, index: usize, instructions: impl IntoIterator<Item = Instruction>) {
        self.body
            .statements
            .splice(index..index, instructions.into_iter().map(Node::Instruction).map(new_statement));
    }

    /// Appends `instructions` to the method.
    pub fn append(&mut self, instructions: impl IntoIterator<Item = Instruction>) {
        self.insert(self.body.statements.len(), instructions);
    }

    /// Inserts a label before the statement at `index`, for use with [`insert_branch`](Self::insert_branch).
    ///
    /// # Panics
    ///
    /// Panics if `index` is greater than the number of statements.
    pub fn insert_label(&mut self, index: usize) -> Label {
        let label = self.body.new_label();
        self.body.statements.insert(index, new_statement(Node::Label(label)));
        label
    }

    /// Inserts a `goto` or an `if` to `target` before the statement at `index`.
    ///
    /// # Panics
    ///
    /// Panics if `index` is greater than the number of statements.
    pub fn insert_branch(&mut self, index: usize, branch: Instruction, target: Label) {
        self.body.statements.insert(index, new_statement(Node::Branch(branch, target)));
    }

    /// Replaces the statement at `index` with `instruction`.
    ///
    /// # Panics
    ///
    /// Panics if `index` is out of range.
    pub fn replace(&mut self, index: usize, instruction: Instruction) {
        self.body.statements[index] = new_statement(Node::Instruction(instruction));
    }

    /// Removes the statement at `index`.
    ///
    /// # Panics
    ///
    /// Panics if `index` is out of range.
    pub fn remove(&mut self, index: usize) {
        self.body.statements.remove(index);
    }

    /// Returns the current register number of `p{number}`.
    pub fn parameter_register(&self, number: u16) -> u16 {
        self.body.registers.saturating_sub(self.body.ins).saturating_add(number)
    }

    /// Adds `count` unused registers to the frame, and returns the number of the first. The parameters move up by
    /// `count`, and the existing instructions are renumbered.
    ///
    /// Fails, without any change, if an instruction cannot encode its new registers. `.at` in a patch has no
    /// such limit, because it moves values through low registers.
    pub fn add_registers(&mut self, count: u16) -> Result<u16> {
        let first = self.parameter_register(0);
        let shift = RegisterShift { first: first.into(), distance: count.into() };
        let Some(register_count) =
            self.body.registers.checked_add(count).filter(|_| shift.is_encodable(&self.body))
        else {
            let message = format_args!("the instructions can't encode a frame with {count} more registers");
            return Err(Error::invalid_operation(message));
        };
        self.body
            .statements
            .iter_mut()
            .for_each(|statement| statement.node = shift.shift_node(&statement.node));
        self.body.registers = register_count;
        Ok(first)
    }

    /// Returns the operand index of the string `text`.
    pub fn add_string(&mut self, text: impl Into<Mutf8Buf>) -> StringIdx {
        self.fragment.intern_string(text.into().as_mutf8())
    }

    /// Returns the operand index of a type, such as `Ljava/lang/String;`.
    pub fn add_type(&mut self, descriptor: &str) -> Result<TypeIdx> {
        self.fragment.add_type(descriptor)
    }

    /// Returns the operand index of a field reference.
    pub fn add_field(&mut self, class: &str, name: &str, ty: &str) -> Result<FieldIdx> {
        self.fragment.add_field(class, name, ty)
    }

    /// Returns the operand index of a method reference. `prototype` is a descriptor such as `(IJ)V`.
    pub fn add_method(&mut self, class: &str, name: &str, prototype: &str) -> Result<MethodIdx> {
        self.fragment.add_method(class, name, prototype)
    }
}

fn new_statement(node: Node) -> Statement {
    Statement { node, origin: FIRST_NEW_ORIGIN }
}
