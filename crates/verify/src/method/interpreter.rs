//! The abstract interpreter's state, and the operand checks that all instructions share.

use dexsmith_analysis::cfg::DecodedInstruction;
use dexsmith_base::Rule;
use dexsmith_dex::{
    AccessFlags, Code, CodeOff, MethodId, MethodIdx, OpcodeKind, Proto, RegisterKind, TypeIdx,
};

use super::decoded::DecodedMethod;
use super::error::{Expected, OperandRole, VerifyResult, fail_rule, fail_type_check};
use super::fuel::FuelCounter;
use super::linkage::LinkageChecker;
use super::resolution_cache::ResolutionCache;
use super::subtyping::Subtyping;
use super::ty::{Ty, Use};

/// The method that is being verified.
#[derive(Clone, Copy)]
pub(super) struct MethodContext<'a> {
    pub index: MethodIdx,
    pub id: MethodId,
    pub access: AccessFlags,
    pub is_constructor: bool,
    pub proto: Proto<'a>,
    pub code: Code<'a>,
}

/// The read-only inputs of type inference for one method.
#[derive(Clone, Copy)]
pub(super) struct Environment<'m> {
    pub cache: &'m ResolutionCache<'m>,
    pub fuel: &'m FuelCounter,
    pub context: &'m MethodContext<'m>,
    pub decoded_method: &'m DecodedMethod,
}

/// Executes instructions on types instead of values.
pub(super) struct TypeInterpreter<'m> {
    pub cache: &'m ResolutionCache<'m>,
    pub fuel: &'m FuelCounter,
    pub context: &'m MethodContext<'m>,
    pub decoded_method: &'m DecodedMethod,
    /// A type for each slot, and one more element that is defined once `this` is initialized.
    pub line: &'m mut [Ty],
    /// The result type of the last call.
    pub result: Ty,
    /// Whether the executed instruction must be checked again at the fixed point, where it may yield a
    /// finding.
    pub needs_recheck: bool,
}

impl<'a> MethodContext<'a> {
    #[inline]
    pub fn read(
        cache: &ResolutionCache<'a>,
        index: MethodIdx,
        access: AccessFlags,
        code: CodeOff,
    ) -> VerifyResult<Self> {
        let dex = &cache.dex;
        let id = dex.method_id(index)?;
        // ART treats a `<clinit>` that is not static as an instance constructor.
        let is_constructor = !access.contains(AccessFlags::STATIC)
            && (cache.constructor_name.matches(dex, id.name)
                || cache.class_initializer_name.matches(dex, id.name));
        let (proto, code) = (dex.proto(id.proto)?, dex.code(code)?);
        Ok(Self { index, id, access, is_constructor, proto, code })
    }

    /// Returns the type that an uninitialized `ty` has after its constructor has run. Any other type is
    /// returned unchanged.
    #[inline]
    pub fn resolve_initialized_type(&self, ty: Ty, cache: &ResolutionCache<'_>) -> Ty {
        match ty.allocation() {
            Some(address) => {
                cache.resolve_type(TypeIdx(self.code.units()[address as usize + 1].get().into()))
            }
            None if ty == Ty::UNINITIALIZED_THIS => cache.resolve_type(self.id.class),
            None => ty,
        }
    }
}

impl<'m> Environment<'m> {
    /// Sets `line` to the register types at method entry.
    pub fn write_entry_line(&self, line: &mut Vec<Ty>) -> VerifyResult {
        let MethodContext { id, access, is_constructor, ref proto, ref code, .. } = *self.context;
        let (slot_count, ins) = (self.decoded_method.slot_count, usize::from(code.ins()));
        let class = self.cache.resolve_type(id.class);
        let is_this_uninitialized = is_constructor && class != Ty::OBJECT;
        line.clear();
        line.resize(slot_count - ins, Ty::UNDEFINED);
        if !access.contains(AccessFlags::STATIC) {
            line.push(if is_this_uninitialized { Ty::UNINITIALIZED_THIS } else { class });
        }
        self.fuel.consume(proto.parameters.len());
        for parameter in proto.parameters.iter() {
            let ty = self.cache.resolve_type(parameter);
            line.push(ty);
            line.extend(ty.is_wide().then(|| ty.high_half()));
        }
        let parameter_registers = line.len() + ins - slot_count;
        if parameter_registers != ins {
            return fail_rule(
                Rule::FrameSize,
                format_args!(
                    "ins_size is {ins}, but the parameters take {parameter_registers}, counting `this` unless it is static"
                ),
            );
        }
        line.push(if is_this_uninitialized { Ty::UNDEFINED } else { Ty::CONFLICT });
        Ok(())
    }

    #[inline]
    pub fn subtyping(&self) -> Subtyping<'m> {
        Subtyping { cache: self.cache, fuel: self.fuel }
    }
}

impl<'m> TypeInterpreter<'m> {
    #[inline(always)]
    pub fn new(environment: Environment<'m>, line: &'m mut [Ty], result: Ty) -> Self {
        let Environment { cache, fuel, context, decoded_method } = environment;
        Self { cache, fuel, context, decoded_method, line, result, needs_recheck: false }
    }

    #[inline]
    pub fn subtyping(&self) -> Subtyping<'m> {
        Subtyping { cache: self.cache, fuel: self.fuel }
    }

    #[inline]
    pub fn linkage_checker(&self) -> LinkageChecker<'m> {
        LinkageChecker { subtyping: self.subtyping(), caller: self.context.id.class }
    }

    /// Resolves the type operand `index` of an instruction of the given `kind`.
    #[inline(always)]
    pub fn resolve_type_operand(&mut self, kind: OpcodeKind, index: u32) -> Ty {
        let facts = self.cache.resolve_type_with_flags(TypeIdx(index));
        self.needs_recheck |= self.linkage_checker().check_type_operand(kind, facts).is_err();
        facts.ty()
    }

    #[inline]
    pub fn get(&self, slot: u16) -> Ty {
        self.line[usize::from(slot)]
    }

    /// Sets the type of `slot`, and for a wide type also that of the next slot.
    #[inline]
    pub fn set(&mut self, slot: u16, ty: Ty) {
        self.line[usize::from(slot)] = ty;
        if ty.is_wide() {
            self.line[usize::from(slot) + 1] = ty.high_half();
        }
    }

    /// Makes the outputs of `decoded` undefined, after it has failed to execute.
    #[cold]
    pub fn invalidate_outputs(&mut self, decoded: &DecodedInstruction) {
        self.result = Ty::CONFLICT;
        if decoded.instruction.opcode.operands().first().is_some_and(|operand| operand.writes) {
            self.set(decoded.instruction.registers[0], Ty::UNDEFINED);
        }
    }

    /// Whether `slot` and the next slot contain the two halves of one value.
    #[inline]
    pub fn is_valid_pair(&self, slot: u16) -> bool {
        self.get(slot).is_wide() && self.line[usize::from(slot) + 1] == self.get(slot).high_half()
    }

    /// Checks that the value in `slot` is assignable to `declared`. All integral types are mutually
    /// assignable.
    #[inline(always)]
    pub fn expect_type(&self, slot: u16, declared: Ty, role: OperandRole) -> VerifyResult {
        let ty = self.get(slot);
        let is_valid = match declared {
            _ if (declared == ty) & !declared.is_wide() => true,
            _ if declared.is_reference() && ty.is_reference() => self.subtyping().may_assign(declared, ty),
            _ if declared.is_reference() => ty.allows(Use::Null),
            Ty::FLOAT => ty.allows(Use::Float),
            Ty::LONG => ty.allows(Use::Long) && self.is_valid_pair(slot),
            Ty::DOUBLE => ty.allows(Use::Double) && self.is_valid_pair(slot),
            _ => ty.allows(Use::Int),
        };
        if is_valid { Ok(()) } else { fail_type_check(slot, Expected::Type(declared), role) }
    }

    /// Checks the value in `slot` against the opcode's operand `kind`, and returns its type. An object may be
    /// uninitialized.
    #[inline(always)]
    pub fn expect_kind(&self, slot: u16, kind: RegisterKind, role: OperandRole) -> VerifyResult<Ty> {
        let ty = self.get(slot);
        let (is_valid, expected) = match kind {
            RegisterKind::Int => (ty.allows(Use::Int), "an int"),
            RegisterKind::Float => (ty.allows(Use::Float), "a float"),
            RegisterKind::Long => (ty.allows(Use::Long) && self.is_valid_pair(slot), "a long"),
            RegisterKind::Double => (ty.allows(Use::Double) && self.is_valid_pair(slot), "a double"),
            RegisterKind::Object => (ty.is_object(), "an object"),
            RegisterKind::Word => (ty.is_word(), "an int or a float"),
            RegisterKind::Wide => (self.is_valid_pair(slot), "a long or a double"),
            RegisterKind::IntOrObject => (ty.allows(Use::Int) || ty.is_object(), "an int or an object"),
        };
        if is_valid { Ok(ty) } else { fail_type_check(slot, Expected::Description(expected), role) }
    }

    #[inline]
    pub fn is_this_initialized(&self) -> bool {
        self.line.last() != Some(&Ty::UNDEFINED)
    }

    /// Replaces every occurrence of the uninitialized type `object` with `class`.
    #[inline]
    pub fn initialize(&mut self, object: Ty, class: Ty) {
        for ty in &mut *self.line {
            *ty = if *ty == object { class } else { *ty };
        }
        if let (Ty::UNINITIALIZED_THIS, Some(flag)) = (object, self.line.last_mut()) {
            *flag = Ty::CONFLICT;
        }
    }
}
