//! Verifies one class or one method at a time, reusing its buffers.

use dexsmith_base::{Budget, Diagnostic, Item, Rule, Severity};
use dexsmith_dex::raw::ClassDef;
use dexsmith_dex::{AccessFlags, CodeOff, EncodedMember, MemberList, Method, MethodIdx, OpcodeKind, TypeIdx};

use super::class_rules::{ClassRules, LoadStatus, check_interface_method};
use super::decoded::DecodedMethod;
use super::error::{LocatedError, VerifyError};
use super::explain::locate_finding;
use super::file::{DexVerifier, VerifyLevel};
use super::fuel::FuelCounter;
use super::inference::{InferenceResult, Visit};
use super::interpreter::{Environment, MethodContext};
use super::linkage::LinkageChecker;
use super::monitors::MonitorRules;
use super::register_types::RegisterTypes;
use super::resolution_cache::ResolutionCache;
use super::static_checks::load_method;
use super::subtyping::Subtyping;
use super::ty::Ty;
use crate::limits::{FUEL_PER_FINDING_BYTE, STEP_FUEL};
use crate::references::to_finding_item;

/// The error is the finding that ends the verification of a method.
type MethodResult<T = ()> = Result<T, Box<Diagnostic>>;

/// Verifies the methods of one file. Each thread reuses one instance for many methods.
///
/// The id and the code of a [`Method`] must both be in that file. Like ART, the verifier stops at a method's
/// first error.
pub struct MethodVerifier<'a> {
    cache: &'a ResolutionCache<'a>,
    allows_shadowed_errors: bool,
    fuel: FuelCounter,
    decoded_method: DecodedMethod,
    inference: InferenceResult,
    /// The register line that [`RegisterTypes`] replays instructions on.
    line: Vec<Ty>,
    pub(super) findings: Vec<Diagnostic>,
}

impl<'a> MethodVerifier<'a> {
    /// Creates a verifier for the methods of `file`.
    pub fn new(file: &'a DexVerifier<'a>) -> Self {
        let (fuel, decoded_method, inference, line) = Default::default();
        let (cache, allows_shadowed_errors) = (&file.cache, file.allows_shadowed_errors);
        Self { cache, allows_shadowed_errors, fuel, decoded_method, inference, line, findings: Vec::new() }
    }

    /// Infers the register types of `method`. Fails with a finding if the method has no code, violates an
    /// instruction or type rule, or exceeds a size limit.
    pub fn infer_register_types(
        &mut self,
        method: &Method,
    ) -> Result<RegisterTypes<'_, 'a>, Box<Diagnostic>> {
        let no_code_error = || Box::new(Diagnostic::error(Rule::EmptyCode, "the method has no code"));
        let outcome = method
            .code
            .ok_or_else(no_code_error)
            .and_then(|code| self.check_instructions(method.id, method.access, code));
        self.findings.clear();
        match outcome {
            Ok(context) => Ok(self.register_types(context)),
            Err(finding) => Err(Box::new(finding.in_item(to_finding_item(&self.cache.dex, method.id)))),
        }
    }

    /// Verifies the class at `class_def_index` in the file's class definitions. Fails once `budget` is exceeded.
    pub(super) fn check_class(
        &mut self,
        class_def_index: usize,
        level: VerifyLevel,
        budget: &Budget,
    ) -> dexsmith_base::Result<()> {
        let dex = &self.cache.dex;
        let Some(class_def) = dex.class_defs().get(class_def_index) else { return Ok(()) };
        let load_status = LoadStatus::for_class_def(self.cache, class_def, class_def_index);
        let mut findings = Vec::new();
        match load_status {
            LoadStatus::Loaded(class) => {
                ClassRules::new(self.subtyping(), class, class_def).check_declaration(&mut findings)
            }
            LoadStatus::Shadowed => {
                findings.push(Diagnostic::warning(
                    Rule::DuplicateClass,
                    "an earlier definition wins, so this is never loaded",
                ));
            }
            LoadStatus::ShadowedByPlatform | LoadStatus::Unknown => {}
        }
        findings
            .into_iter()
            .for_each(|finding| self.report(finding.in_item(to_finding_item(dex, class_def.ty()))));
        if !matches!(load_status, LoadStatus::Shadowed)
            && let Ok(members) = dex.class_data(class_def)
        {
            for member in members.map_while(Result::ok) {
                self.fuel.consume(STEP_FUEL);
                if member.list.has_methods() {
                    self.check_member(member, class_def, load_status, level);
                }
                if self.fuel.is_batch_full() {
                    self.fuel.flush(budget)?;
                }
            }
        }
        if self.allows_shadowed_errors && matches!(load_status, LoadStatus::ShadowedByPlatform) {
            for finding in self.findings.iter_mut().filter(|finding| finding.is_error()) {
                finding.severity = Severity::Warning;
                finding.message.append(" (a device loads the platform's class instead of this one)");
            }
        }
        self.fuel.flush(budget)
    }

    fn check_member(
        &mut self,
        method: EncodedMember,
        class_def: &ClassDef,
        load_status: LoadStatus,
        level: VerifyLevel,
    ) {
        let (dex, index) = (&self.cache.dex, MethodIdx(method.index));
        let declaration_finding = dex.method_id(index).ok().and_then(|id| {
            let override_finding = match load_status {
                LoadStatus::Loaded(class) if method.list == MemberList::VirtualMethods => {
                    ClassRules::new(self.subtyping(), class, class_def).check_override(id, method.access)
                }
                _ => None,
            };
            let is_interface = class_def.access().contains(AccessFlags::INTERFACE);
            override_finding.or_else(|| is_interface.then(|| check_interface_method(dex, id, method))?)
        });
        let check_native =
            || super::native::check_native_annotations(dex, class_def, index, method.access, &self.fuel);
        if let Some(finding) =
            declaration_finding.or_else(|| method.access.contains(AccessFlags::NATIVE).then(check_native)?)
        {
            self.report(finding.in_item(to_finding_item(dex, index)));
        }
        if let Some(code) = method.code {
            self.check_code(index, method.access, code, level);
        }
    }

    fn check_code(&mut self, index: MethodIdx, access: AccessFlags, code: CodeOff, level: VerifyLevel) {
        let outcome = match level {
            VerifyLevel::References => self.check_references(index, code),
            VerifyLevel::Full => match self.check_instructions(index, access, code) {
                Ok(context) if self.inference.needs_recheck => self.recheck_instructions(&context),
                outcome => outcome.map(drop),
            },
        };
        if let Err(finding) = outcome {
            self.report(finding.in_item(to_finding_item(&self.cache.dex, index)));
        }
    }

    /// Checks every reference in the method, reachable or not. Unreadable data is left to the structure
    /// check.
    fn check_references(&mut self, index: MethodIdx, code: CodeOff) -> MethodResult {
        let dex = &self.cache.dex;
        let (Ok(id), Ok(code)) = (dex.method_id(index), dex.code(code)) else { return Ok(()) };
        self.fuel.start_method();
        self.fuel.consume(4 * code.units().len());
        code.instructions().try_for_each_index(|operand| {
            match self.create_linkage_checker(id.class).check_reference(operand.opcode, operand.reference) {
                Some(finding) => self.report_nonfatal(index, finding.at_address(operand.address)),
                None => Ok(()),
            }
        })
    }

    /// Runs the static checks and type inference on the method at `index`.
    #[inline(always)]
    fn check_instructions(
        &mut self,
        index: MethodIdx,
        access: AccessFlags,
        code: CodeOff,
    ) -> MethodResult<MethodContext<'a>> {
        let context =
            MethodContext::read(self.cache, index, access, code).map_err(|error| error.into_diagnostic())?;
        self.fuel.start_method();
        load_method(&mut self.decoded_method, self.cache, &self.fuel, &context.code)
            .and_then(|()| self.run_inference(&context))
            .map_err(|error| self.explain_error(context, error))?;
        Ok(context)
    }

    fn run_inference(&mut self, context: &MethodContext<'_>) -> Result<(), LocatedError> {
        let Self { cache, fuel, decoded_method, inference, .. } = self;
        inference.run(Environment { cache, fuel, context, decoded_method })
    }

    /// Applies the rules that need the fixed point: linkage, monitors, and copies of conflicting values.
    #[cold]
    fn recheck_instructions(&mut self, context: &MethodContext<'_>) -> MethodResult {
        let monitor_rules = MonitorRules::new(&self.decoded_method.graph, self.cache, &self.fuel);
        for index in 0..self.inference.visits.len() {
            let (decoded, visit) =
                (&self.decoded_method.graph.instructions()[index], self.inference.visits[index]);
            if visit == Visit::Unreached {
                continue;
            }
            let (opcode, address) = (decoded.instruction.opcode, decoded.address);
            let unchecked_reference =
                decoded.instruction.reference().filter(|_| visit == Visit::NeedsRecheck);
            let rule_finding = if opcode.kind() == OpcodeKind::Move && visit == Visit::NeedsRecheck {
                let message = "it copies conflicting values, which Android 5 rejects, although Android 6 to 16 accept it";
                Some(Diagnostic::warning(Rule::RegisterConflict, message))
            } else {
                monitor_rules.as_ref().and_then(|rules| rules.check(index, decoded))
            };
            let finding = match rule_finding {
                Some(finding) => Some(locate_finding(finding, &self.cache.dex, &context.code, address)),
                None => unchecked_reference.and_then(|reference| {
                    self.create_linkage_checker(context.id.class).check_reference(opcode, reference)
                }),
            };
            match finding.map(|finding| finding.at_address(address)) {
                Some(error) if error.is_error() => return Err(Box::new(error)),
                Some(warning) => self.report_nonfatal(context.index, warning)?,
                None => {}
            }
        }
        Ok(())
    }

    #[cold]
    fn explain_error(&mut self, context: MethodContext<'a>, error: LocatedError) -> Box<Diagnostic> {
        let (finding, index) = match (*error.error, error.instruction_index) {
            (VerifyError::Register { slot, expected, role }, Some(index)) => {
                (self.register_types(context).explain_type_error(index, slot, expected, role), index)
            }
            (error @ VerifyError::Rule { .. }, Some(index)) => (*error.into_diagnostic(), index),
            (error, _) => return error.into_diagnostic(),
        };
        Box::new(locate_finding(
            finding,
            &self.cache.dex,
            &context.code,
            self.decoded_method.graph.instructions()[index].address,
        ))
    }

    fn report(&mut self, finding: Diagnostic) {
        let bytes = size_of::<Diagnostic>()
            + finding.message().len()
            + finding.location.item.as_ref().map_or(0, Item::byte_length);
        self.fuel.consume(FUEL_PER_FINDING_BYTE * bytes);
        self.findings.push(finding);
    }

    /// Reports a `finding` that does not end the verification of `method`. Fails if that exceeds the method's
    /// fuel.
    fn report_nonfatal(&mut self, method: MethodIdx, finding: Diagnostic) -> MethodResult {
        self.report(finding.in_item(to_finding_item(&self.cache.dex, method)));
        self.fuel.check_limit().map_err(|error| error.into_diagnostic())
    }

    fn subtyping(&self) -> Subtyping<'_> {
        Subtyping { cache: self.cache, fuel: &self.fuel }
    }

    fn create_linkage_checker(&self, caller: TypeIdx) -> LinkageChecker<'_> {
        LinkageChecker { subtyping: self.subtyping(), caller }
    }

    fn register_types(&mut self, context: MethodContext<'a>) -> RegisterTypes<'_, 'a> {
        let Self { cache, fuel, decoded_method, inference, line, .. } = self;
        RegisterTypes {
            cache,
            context,
            decoded_method,
            inference,
            fuel,
            line,
            result: Ty::CONFLICT,
            cursor: None,
        }
    }
}
