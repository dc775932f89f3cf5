//! A program as plain data, its smali, and a reference implementation of member resolution.

use std::fmt::{self, Display};
use std::iter;

use dexsmith::App;
use dexsmith::dex::{AccessFlags, Linker, Version};
use dexsmith::smali::{Assembler, Source};

pub const OBJECT: &str = "Ljava/lang/Object;";

/// An app whose classes have distinct descriptors. Each class follows its supertypes in `classes`.
#[derive(Debug, Clone, Default)]
pub struct Program {
    pub classes: Vec<Class>,
}

#[derive(Debug, Clone)]
pub struct Class {
    pub descriptor: String,
    pub access: AccessFlags,
    pub superclass: String,
    pub interfaces: Vec<String>,
    pub members: Vec<Member>,
    pub callers: Vec<Caller>,
    /// Classes with the same value share a DEX file. Files load in ascending order.
    pub dex_index: usize,
}

/// The name and type of a field, or the name and prototype of a method.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Signature {
    pub name: String,
    /// A type such as `I`, or a prototype such as `(I)V`. Methods return void and take at most one parameter.
    pub descriptor: String,
}

/// A field, or a method that is abstract or only returns.
#[derive(Debug, Clone)]
pub struct Member {
    pub signature: Signature,
    pub access: AccessFlags,
}

/// A public instance method `name()V` that contains exactly one member reference.
#[derive(Debug, Clone)]
pub struct Caller {
    /// Unique in the program, so a caller never overrides another method.
    pub name: String,
    pub operation: Operation,
    /// The class that the reference names, which may inherit the member.
    pub class: String,
    pub signature: Signature,
}

/// How an instruction uses the member that it references.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Operation {
    InvokeVirtual,
    InvokeInterface,
    InvokeSuper,
    InvokeDirect,
    InvokeStatic,
    InstanceGet,
    InstancePut,
    StaticGet,
    StaticPut,
}

impl Program {
    /// Returns the class with `descriptor`, or `None` if it is external.
    pub fn find_class(&self, descriptor: &str) -> Option<&Class> {
        self.classes.iter().find(|class| class.descriptor == descriptor)
    }

    /// Returns `class` and its superclasses, up to the first external one.
    pub fn superclass_chain<'p>(&'p self, class: &'p Class) -> impl Iterator<Item = &'p Class> {
        iter::successors(Some(class), |class| self.find_class(&class.superclass))
    }

    /// Returns `class` and its non-external supertypes in the order of field resolution: depth first, and
    /// interfaces before the superclass.
    pub fn collect_supertypes<'p>(&'p self, class: &'p Class) -> Vec<&'p Class> {
        let mut supertypes = vec![class];
        for parent in class.direct_supertypes().filter_map(|descriptor| self.find_class(descriptor)) {
            for supertype in self.collect_supertypes(parent) {
                if !supertypes.iter().any(|visited| visited.descriptor == supertype.descriptor) {
                    supertypes.push(supertype);
                }
            }
        }
        supertypes
    }

    /// Returns true if `class` is `supertype` or inherits from it.
    pub fn is_subtype(&self, class: &Class, supertype: &Class) -> bool {
        self.collect_supertypes(class).iter().any(|candidate| candidate.descriptor == supertype.descriptor)
    }

    /// Returns true if `class` inherits from an external type other than `Object`.
    pub fn has_external_supertype(&self, class: &Class) -> bool {
        let mut descriptors = self.collect_supertypes(class).into_iter().flat_map(Class::direct_supertypes);
        descriptors.any(|descriptor| descriptor != OBJECT && self.find_class(descriptor).is_none())
    }

    /// Returns the classes whose member a reference to `signature` in `class` denotes, by ART's rules and
    /// assuming that external types declare nothing.
    ///
    /// There are several only if `class` inherits equally specific methods from unrelated interfaces.
    pub fn resolve(&self, class: &str, signature: &Signature) -> Vec<&Class> {
        let Some(class) = self.find_class(class) else { return Vec::new() };
        let declares_member = |class: &&Class| class.find_member(signature).is_some();
        if !signature.is_method() {
            return Vec::from_iter(self.collect_supertypes(class).into_iter().find(declares_member));
        }
        let nearest = self.superclass_chain(class).find(declares_member);
        if let Some(nearest) = nearest.filter(|nearest| self.has_method_of(class, nearest, signature)) {
            return vec![nearest];
        }
        let mut interfaces = self.find_most_specific_interfaces(class, signature);
        // A method that is not inherited still hides the interface methods of its own class.
        interfaces.retain(|interface| !nearest.is_some_and(|nearest| self.is_subtype(nearest, interface)));
        if interfaces.is_empty() { Vec::from_iter(nearest) } else { interfaces }
    }

    /// Returns true if `class` is `declaring_class`, or inherits its method `signature`.
    pub fn has_method_of(&self, class: &Class, declaring_class: &Class, signature: &Signature) -> bool {
        let access = declaring_class.find_member(signature).unwrap().access;
        let mut subclasses =
            self.superclass_chain(class).take_while(|class| class.descriptor != declaring_class.descriptor);
        subclasses.all(|subclass| {
            access.intersects(AccessFlags::PUBLIC | AccessFlags::PROTECTED)
                || (!access.contains(AccessFlags::PRIVATE) && subclass.package() == declaring_class.package())
        })
    }

    /// Returns the superinterfaces of `class` whose virtual method `signature` no other superinterface
    /// overrides. Default methods take precedence over abstract ones.
    fn find_most_specific_interfaces<'p>(
        &'p self,
        class: &'p Class,
        signature: &Signature,
    ) -> Vec<&'p Class> {
        let mut candidates = self.collect_supertypes(class);
        candidates.retain(|class| {
            class.is_interface() && class.find_member(signature).is_some_and(Member::is_virtual)
        });
        let is_overridden = |interface: &Class| {
            candidates
                .iter()
                .any(|other| other.descriptor != interface.descriptor && self.is_subtype(other, interface))
        };
        let (abstract_interfaces, default_interfaces): (Vec<_>, Vec<_>) =
            candidates.iter().filter(|interface| !is_overridden(interface)).partition(|interface| {
                interface.find_member(signature).unwrap().access.contains(AccessFlags::ABSTRACT)
            });
        if default_interfaces.is_empty() { abstract_interfaces } else { default_interfaces }
    }

    /// Returns each caller with the class that declares it.
    pub fn callers(&self) -> impl Iterator<Item = (&Class, &Caller)> {
        self.classes.iter().flat_map(|class| class.callers.iter().map(move |caller| (class, caller)))
    }

    /// Assembles the DEX files, in load order and without verification.
    pub fn build_dex_files(&self) -> Vec<Vec<u8>> {
        let mut classes = Vec::from_iter(&self.classes);
        classes.sort_by_key(|class| class.dex_index);
        let files = classes.chunk_by(|first, second| first.dex_index == second.dex_index);
        files
            .map(|classes| assemble_dex(&String::from_iter(classes.iter().map(ToString::to_string))))
            .collect()
    }

    /// Opens the program as a JAR in memory.
    pub fn build_app(&self) -> App {
        let entries = Vec::from_iter((0..).map(dexsmith::apk::dex_name).zip(self.build_dex_files()));
        let entries = Vec::from_iter(entries.iter().map(|(name, dex)| (name.as_str(), dex)));
        App::from_bytes("generated.jar", dexsmith_apk::testing::build_zip(&entries)).unwrap()
    }
}

/// Assembles `smali` into a DEX of version 039, without verification.
pub fn assemble_dex(smali: &str) -> Vec<u8> {
    let mut assembler = Assembler::default();
    assembler.add(&Source::new("generated.smali", smali), 0).unwrap();
    let assembly = assembler.finish();
    let sources = Vec::from_iter(assembly.fragments.iter().map(|fragment| fragment.dex()));
    let classes = Vec::from_iter(assembly.classes.iter().map(|assembled| assembled.class.clone()));
    Linker::new(&sources, &classes).version(Version::V039).link().unwrap()
}

impl Class {
    pub fn is_interface(&self) -> bool {
        self.access.contains(AccessFlags::INTERFACE)
    }

    /// Returns the descriptor up to its last `/`.
    pub fn package(&self) -> &str {
        self.descriptor.rsplit_once('/').map_or("", |(package, _)| package)
    }

    /// Returns the descriptors of the interfaces, and then of the superclass.
    pub fn direct_supertypes(&self) -> impl Iterator<Item = &str> {
        self.interfaces.iter().chain([&self.superclass]).map(String::as_str)
    }

    pub fn find_member(&self, signature: &Signature) -> Option<&Member> {
        self.members.iter().find(|member| member.signature == *signature)
    }
}

impl Signature {
    pub fn is_method(&self) -> bool {
        self.descriptor.starts_with('(')
    }
}

impl Member {
    pub fn is_virtual(&self) -> bool {
        self.signature.is_method() && !self.access.intersects(AccessFlags::STATIC | AccessFlags::PRIVATE)
    }
}

/// Formats `access` as smali keywords, each followed by a space.
fn format_access(access: AccessFlags) -> String {
    let keywords = [
        (AccessFlags::PUBLIC, "public "),
        (AccessFlags::PRIVATE, "private "),
        (AccessFlags::PROTECTED, "protected "),
        (AccessFlags::STATIC, "static "),
        (AccessFlags::FINAL, "final "),
        (AccessFlags::INTERFACE, "interface "),
        (AccessFlags::ABSTRACT, "abstract "),
    ];
    keywords.into_iter().filter_map(|(flag, keyword)| access.contains(flag).then_some(keyword)).collect()
}

// Each type displays as its smali.

impl Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.classes.iter().try_for_each(|class| writeln!(f, "# DEX {}\n{class}", class.dex_index))
    }
}

impl Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, ".class {}{}\n.super {}", format_access(self.access), self.descriptor, self.superclass)?;
        self.interfaces.iter().try_for_each(|interface| writeln!(f, ".implements {interface}"))?;
        self.members.iter().try_for_each(|member| writeln!(f, "{member}"))?;
        self.callers.iter().try_for_each(|caller| writeln!(f, "{caller}"))
    }
}

impl Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.name, if self.is_method() { "" } else { ":" }, self.descriptor)
    }
}

impl Display for Member {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (access, signature) = (format_access(self.access), &self.signature);
        if !signature.is_method() {
            return write!(f, ".field {access}{signature}");
        }
        let body =
            if self.access.contains(AccessFlags::ABSTRACT) { "" } else { "    .locals 0\n    return-void\n" };
        write!(f, ".method {access}{signature}\n{body}.end method")
    }
}

impl Display for Caller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, operation, class, signature } = self;
        // v0 is zero, which is valid as any receiver, argument or field value.
        let (argument, more) = if signature.descriptor == "()V" { ("", "") } else { ("v0", ", v0") };
        let suffix = if signature.descriptor == "I" { "" } else { "-object" };
        let instruction = match operation {
            Operation::InvokeVirtual => format!("invoke-virtual {{v0{more}}}"),
            Operation::InvokeInterface => format!("invoke-interface {{v0{more}}}"),
            Operation::InvokeSuper => format!("invoke-super {{p0{more}}}"),
            Operation::InvokeDirect => format!("invoke-direct {{v0{more}}}"),
            Operation::InvokeStatic => format!("invoke-static {{{argument}}}"),
            Operation::InstanceGet => format!("iget{suffix} v0, v0"),
            Operation::InstancePut => format!("iput{suffix} v0, v0"),
            Operation::StaticGet => format!("sget{suffix} v0"),
            Operation::StaticPut => format!("sput{suffix} v0"),
        };
        writeln!(f, ".method public {name}()V\n    .locals 1\n    const/4 v0, 0x0")?;
        write!(f, "    {instruction}, {class}->{signature}\n    return-void\n.end method")
    }
}
