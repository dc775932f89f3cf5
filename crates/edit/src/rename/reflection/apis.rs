//! The platform methods that look up a class or a member by its name.

use dexsmith_base::Result;
use dexsmith_dex::{DexFile, MethodId};

/// What a string names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum NameKind {
    Class,
    Field,
    Method,
    /// The methods `getName` and `setName`, for the string `name`.
    Property,
}

/// The operand that determines the class in which a member is looked up. Operands count the receiver.
#[derive(Debug, Clone, Copy)]
pub(super) enum OwnerOperand {
    /// A `Class` that declares the member.
    Declaring(usize),
    /// A `Class` that declares or inherits the member.
    Inheriting(usize),
    /// An object whose class declares or inherits the member.
    Instance(usize),
    None,
}

/// A method that takes a name.
#[derive(Debug, Clone, Copy)]
pub(super) struct ReflectionApi {
    pub kind: NameKind,
    pub name_operand: usize,
    pub owner: OwnerOperand,
    /// The operand that contains a method's parameter types as a `Class[]`.
    pub parameters_operand: Option<usize>,
    pub is_class_loader: bool,
}

impl ReflectionApi {
    /// Returns the API that `method` of `dex` refers to, if it is one.
    pub fn find(dex: &DexFile<'_>, method: MethodId) -> Result<Option<Self>> {
        use NameKind::{Class, Field, Method, Property};
        use OwnerOperand::{Declaring, Inheriting, Instance};
        const CLASS: &[u8] = b"Ljava/lang/Class;";
        const LOOKUP: &[u8] = b"Ljava/lang/invoke/MethodHandles$Lookup;";
        const COMPONENT_NAME: &[u8] = b"Landroid/content/ComponentName;";
        const ANIMATOR: &[u8] = b"Landroid/animation/ObjectAnimator;";
        const VALUES_HOLDER: &[u8] = b"Landroid/animation/PropertyValuesHolder;";
        let (class, name) = (dex.descriptor(method.class)?.as_bytes(), dex.string(method.name)?.as_bytes());
        let proto = dex.proto(method.proto)?;
        let (kind, name_operand, owner) = match (class, name) {
            (CLASS, b"forName") => (Class, 0, OwnerOperand::None),
            // Any subclass of `ClassLoader` may be named.
            (_, b"loadClass" | b"findClass" | b"findLoadedClass")
                if dex.descriptor(proto.return_type)?.as_bytes() == CLASS
                    && is_loader_prototype(dex, method)? =>
            {
                (Class, 1, OwnerOperand::None)
            }
            (COMPONENT_NAME, b"<init>") | (b"Landroid/content/Intent;", b"setClassName") => {
                (Class, 2, OwnerOperand::None)
            }
            (COMPONENT_NAME, b"createRelative") | (b"Landroid/app/Fragment;", b"instantiate") => {
                (Class, 1, OwnerOperand::None)
            }
            (CLASS, b"getDeclaredField") => (Field, 1, Declaring(0)),
            (CLASS, b"getField") => (Field, 1, Inheriting(0)),
            (CLASS, b"getDeclaredMethod") => (Method, 1, Declaring(0)),
            (CLASS, b"getMethod") => (Method, 1, Inheriting(0)),
            (
                b"Ljava/util/concurrent/atomic/AtomicIntegerFieldUpdater;"
                | b"Ljava/util/concurrent/atomic/AtomicLongFieldUpdater;",
                b"newUpdater",
            ) => (Field, 1, Declaring(0)),
            (b"Ljava/util/concurrent/atomic/AtomicReferenceFieldUpdater;", b"newUpdater")
            | (b"Ljdk/internal/misc/Unsafe;", b"objectFieldOffset") => {
                (Field, 2, Declaring(usize::from(name != b"newUpdater")))
            }
            (LOOKUP, b"findVirtual" | b"findStatic" | b"findSpecial") => (Method, 2, Inheriting(1)),
            (LOOKUP, b"bind") => (Method, 2, Instance(1)),
            (
                LOOKUP,
                b"findGetter"
                | b"findSetter"
                | b"findStaticGetter"
                | b"findStaticSetter"
                | b"findVarHandle"
                | b"findStaticVarHandle",
            ) => (Field, 2, Inheriting(1)),
            (ANIMATOR, [b'o', b'f', ..]) => (Property, 1, Instance(0)),
            (VALUES_HOLDER, [b'o', b'f', ..]) => (Property, 0, OwnerOperand::None),
            (ANIMATOR | VALUES_HOLDER, b"setPropertyName") => (Property, 1, OwnerOperand::None),
            _ => return Ok(None),
        };
        let parameters_operand = (class == CLASS && kind == Method).then_some(2);
        let is_class_loader = kind == Class && name.ends_with(b"Class");
        Ok(Some(Self { kind, name_operand, owner, parameters_operand, is_class_loader }))
    }
}

/// Returns true if the parameters of `method` are `(String)` or `(String, boolean)`.
fn is_loader_prototype(dex: &DexFile<'_>, method: MethodId) -> Result<bool> {
    let parameters =
        dex.proto(method.proto)?.parameters.iter().take(3).map(|ty| Ok(dex.descriptor(ty)?.as_bytes()));
    let parameters = parameters.collect::<Result<Vec<_>>>()?;
    Ok(matches!(parameters[..], [b"Ljava/lang/String;"] | [b"Ljava/lang/String;", b"Z"]))
}
