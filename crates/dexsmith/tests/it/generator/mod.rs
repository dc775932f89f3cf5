//! A seeded generator of class hierarchies.
//!
//! Programs use few member names, so overriding, hiding and name collisions are frequent.

mod model;
mod self_tests;

use dexsmith::dex::AccessFlags;
use fastrand::Rng;
pub use model::{Caller, Class, Member, OBJECT, Operation, Program, Signature, assemble_dex};

/// A class and an interface that neither a generated program nor the platform defines.
pub const EXTERNAL_CLASS: &str = "Llibrary/Base;";
pub const EXTERNAL_INTERFACE: &str = "Llibrary/Listener;";

const PACKAGES: [&str; 3] = ["p", "q", "p/r"];
const MEMBER_NAMES: [&str; 2] = ["a", "b"];
const PACKAGE_PRIVATE: AccessFlags = AccessFlags::empty();

/// The kind of program to generate.
#[derive(Debug, Clone, Copy)]
pub struct Config {
    /// If true, the verifier has no finding. Otherwise, classes may break the rules of access and overriding,
    /// and references may be inaccessible or unresolvable. The DEX structure is always valid.
    pub is_valid: bool,
    /// If true, classes may inherit from [`EXTERNAL_CLASS`] and [`EXTERNAL_INTERFACE`].
    pub has_external_supertypes: bool,
    pub max_class_count: usize,
    pub max_dex_count: usize,
}

impl Config {
    pub const VALID: Self =
        Self { is_valid: true, has_external_supertypes: true, max_class_count: 10, max_dex_count: 3 };
    pub const UNCONSTRAINED: Self = Self { is_valid: false, ..Self::VALID };
}

/// Generates a program of at least two classes. The result depends only on `seed` and `config`.
pub fn generate_program(seed: u64, config: Config) -> Program {
    let mut rng = Rng::with_seed(seed);
    let class_count = rng.u32(2..=config.max_class_count as u32);
    let (package_count, dex_count) = (rng.u32(2..=3), rng.u32(1..=config.max_dex_count as u32));
    let mut generator = Generator { rng, config, package_count, dex_count, program: Program::default() };
    for _ in 0..class_count {
        generator.add_class();
    }
    // Callers come last, so that they can reference any class.
    for class_index in 0..class_count as usize {
        generator.add_callers(class_index);
    }
    generator.program
}

struct Generator {
    rng: Rng,
    config: Config,
    package_count: u32,
    dex_count: u32,
    program: Program,
}

impl Generator {
    /// Returns true with a probability of one in `denominator`.
    fn is_one_in(&mut self, denominator: u32) -> bool {
        self.rng.u32(..denominator) == 0
    }

    /// Adds a class. For a valid program, it retries until the class links.
    fn add_class(&mut self) {
        loop {
            let class = self.generate_class();
            if !self.config.is_valid || is_linkable(&self.program, &class) {
                return self.program.classes.push(class);
            }
        }
    }

    fn generate_class(&mut self) -> Class {
        let is_interface = self.is_one_in(3);
        let mut access = if self.is_one_in(6) { PACKAGE_PRIVATE } else { AccessFlags::PUBLIC };
        if is_interface {
            access |= AccessFlags::INTERFACE | AccessFlags::ABSTRACT;
        } else if self.is_one_in(3) {
            access |= AccessFlags::ABSTRACT;
        }
        let package = PACKAGES[self.rng.u32(..self.package_count) as usize];
        let prefix = if is_interface { 'I' } else { 'C' };
        let mut class = Class {
            descriptor: format!("L{package}/{prefix}{};", self.program.classes.len()),
            access,
            superclass: if is_interface { OBJECT.to_owned() } else { self.choose_superclass() },
            interfaces: self.choose_interfaces(),
            members: Vec::new(),
            callers: Vec::new(),
            dex_index: self.rng.u32(..self.dex_count) as usize,
        };
        for _ in 0..self.rng.u32(..=5) {
            let signature = self.generate_signature();
            if class.find_member(&signature).is_none() {
                let access = self.generate_member_access(&class, &signature);
                class.members.push(Member { signature, access });
            }
        }
        class
    }

    fn choose_superclass(&mut self) -> String {
        let classes = Vec::from_iter(self.program.classes.iter().filter(|class| !class.is_interface()));
        match (self.rng.u32(..6), self.rng.choice(classes)) {
            (0, _) if self.config.has_external_supertypes => EXTERNAL_CLASS.to_owned(),
            (2.., Some(class)) => class.descriptor.clone(),
            _ => OBJECT.to_owned(),
        }
    }

    fn choose_interfaces(&mut self) -> Vec<String> {
        let defined = self.program.classes.iter().filter(|class| class.is_interface());
        let mut interfaces = Vec::from_iter(defined.map(|class| class.descriptor.clone()));
        if self.config.has_external_supertypes && self.is_one_in(8) {
            interfaces.push(EXTERNAL_INTERFACE.to_owned());
        }
        self.rng.shuffle(&mut interfaces);
        interfaces.truncate(self.rng.u32(..=3) as usize);
        interfaces
    }

    /// Some signatures contain the type of the first class, so that renaming a class changes them.
    fn generate_signature(&mut self) -> Signature {
        let class = self.program.classes.first().map_or(OBJECT, |class| &class.descriptor);
        let descriptor = match self.rng.u32(..12) {
            0..6 => "()V".to_owned(),
            6 => "(I)V".to_owned(),
            7 => format!("({class})V"),
            8..11 => "I".to_owned(),
            _ => class.to_owned(),
        };
        Signature { name: self.rng.choice(MEMBER_NAMES).unwrap().to_owned(), descriptor }
    }

    /// Returns flags that the DEX format allows for a member of `class`.
    fn generate_member_access(&mut self, class: &Class, signature: &Signature) -> AccessFlags {
        if class.is_interface() {
            return match self.rng.u32(..8) {
                _ if !signature.is_method() => AccessFlags::PUBLIC | AccessFlags::STATIC | AccessFlags::FINAL,
                0 => AccessFlags::PUBLIC | AccessFlags::STATIC,
                1 => AccessFlags::PRIVATE,
                2..5 => AccessFlags::PUBLIC | AccessFlags::ABSTRACT,
                _ => AccessFlags::PUBLIC,
            };
        }
        let visibility = match self.rng.u32(..5) {
            0 => AccessFlags::PRIVATE,
            1 => PACKAGE_PRIVATE,
            2 => AccessFlags::PROTECTED,
            _ => AccessFlags::PUBLIC,
        };
        let can_be_abstract = signature.is_method()
            && class.access.contains(AccessFlags::ABSTRACT)
            && visibility != AccessFlags::PRIVATE;
        match self.rng.u32(..8) {
            0 | 1 => visibility | AccessFlags::STATIC,
            2 => visibility | AccessFlags::FINAL,
            3 | 4 if can_be_abstract => visibility | AccessFlags::ABSTRACT,
            _ => visibility,
        }
    }

    fn add_callers(&mut self, class_index: usize) {
        for attempt in 0..8 {
            let caller = self.generate_caller(class_index, format!("use{class_index}_{attempt}"));
            self.program.classes[class_index].callers.extend(caller);
        }
    }

    /// Returns a caller for the class at `class_index`, or `None` if the random reference would be invalid.
    fn generate_caller(&mut self, class_index: usize, name: String) -> Option<Caller> {
        let (random_signature, is_random) = (self.generate_signature(), self.is_one_in(8));
        let Self { rng, program, config, .. } = self;
        let caller_class = &program.classes[class_index];
        // Supertypes are overrepresented, because `invoke-super` and non-public members require them.
        let class = if rng.bool() {
            rng.choice(program.collect_supertypes(caller_class))?
        } else {
            rng.choice(&program.classes)?
        };
        let members =
            Vec::from_iter(program.collect_supertypes(class).into_iter().flat_map(|class| &class.members));
        let signature = match rng.choice(members) {
            Some(member) if !is_random => member.signature.clone(),
            _ => random_signature,
        };

        let declaring_class = program.resolve(&class.descriptor, &signature).first().copied();
        let member = declaring_class.and_then(|class| class.find_member(&signature));
        // A field that the app does not declare must be static, since it may belong to an external interface.
        let is_static =
            member.map_or(!signature.is_method(), |member| member.access.contains(AccessFlags::STATIC));
        let is_direct_supertype =
            caller_class.direct_supertypes().any(|supertype| supertype == class.descriptor);
        let operation = match (signature.is_method(), is_static, rng.bool()) {
            (false, false, false) => Operation::InstanceGet,
            (false, false, true) => Operation::InstancePut,
            (false, true, false) => Operation::StaticGet,
            (false, true, true) => Operation::StaticPut,
            (true, true, _) => Operation::InvokeStatic,
            _ if member.is_some_and(|member| !member.is_virtual()) => Operation::InvokeDirect,
            (.., true) if is_direct_supertype => Operation::InvokeSuper,
            _ if class.is_interface() => Operation::InvokeInterface,
            _ => Operation::InvokeVirtual,
        };

        let is_valid = is_class_accessible(caller_class, class)
            && match declaring_class.zip(member) {
                Some((declaring_class, member)) => {
                    // An external supertype could declare a method that takes precedence over an uninherited one.
                    let is_uninherited = signature.is_method()
                        && !declaring_class.is_interface()
                        && !program.has_method_of(class, declaring_class, &signature);
                    !(is_uninherited && program.has_external_supertype(class))
                        && is_member_accessible(program, caller_class, declaring_class, member, operation)
                }
                None => program.has_external_supertype(class),
            };
        (is_valid || !config.is_valid).then(|| Caller {
            name,
            operation,
            class: class.descriptor.clone(),
            signature,
        })
    }
}

fn is_class_accessible(accessor: &Class, class: &Class) -> bool {
    class.access.contains(AccessFlags::PUBLIC) || class.package() == accessor.package()
}

fn is_member_accessible(
    program: &Program,
    accessor: &Class,
    declaring_class: &Class,
    member: &Member,
    operation: Operation,
) -> bool {
    if accessor.descriptor == declaring_class.descriptor {
        return true;
    }
    let is_write = matches!(operation, Operation::InstancePut | Operation::StaticPut);
    if member.access.contains(AccessFlags::PRIVATE)
        || (is_write && member.access.contains(AccessFlags::FINAL))
    {
        return false;
    }
    member.access.contains(AccessFlags::PUBLIC)
        || accessor.package() == declaring_class.package()
        || (member.access.contains(AccessFlags::PROTECTED) && program.is_subtype(accessor, declaring_class))
}

/// Returns true if the supertypes of `class` are accessible, it overrides no final method, and each method
/// that implements an interface method is public.
fn is_linkable(program: &Program, class: &Class) -> bool {
    let find_virtual_methods = |signature| {
        let members = program.superclass_chain(class).filter_map(move |class| class.find_member(signature));
        members.filter(|member| member.is_virtual())
    };
    let overrides_final_method = class.members.iter().filter(|member| member.is_virtual()).any(|method| {
        find_virtual_methods(&method.signature)
            .skip(1)
            .any(|overridden| overridden.access.contains(AccessFlags::FINAL))
    });
    let interfaces = program.collect_supertypes(class).into_iter().filter(|class| class.is_interface());
    let mut implementations = interfaces
        .flat_map(|interface| &interface.members)
        .filter(|member| member.is_virtual())
        .filter_map(|method| find_virtual_methods(&method.signature).next());
    let mut supertypes = class.direct_supertypes().filter_map(|descriptor| program.find_class(descriptor));

    supertypes.all(|supertype| is_class_accessible(class, supertype))
        && !overrides_final_method
        && implementations.all(|method| method.access.contains(AccessFlags::PUBLIC))
}
