//! The contents of the platform database, against facts from Android's reference documentation.

use dexsmith_analysis::hierarchy::{ClassId, Hierarchy, MemberKind, Signature, SignatureBuf};
use dexsmith_analysis::platform::{PlatformClass, PlatformMember};
use dexsmith_dex::{AccessFlags, Mutf8, descriptor};

fn find_class(descriptor: &str) -> PlatformClass {
    PlatformClass::find(Mutf8::new(descriptor.as_bytes())).unwrap()
}

fn parse_signature(name: &str, prototype: &str) -> SignatureBuf {
    let (parameters, return_type) = descriptor::split_method(Mutf8::new(prototype.as_bytes())).unwrap();
    SignatureBuf::method(Mutf8::new(name.as_bytes()), parameters, return_type)
}

fn find_method(class: &str, name: &str, prototype: &str) -> PlatformMember {
    find_class(class).find_member(Signature::Owned(&parse_signature(name, prototype))).unwrap()
}

#[test]
fn every_class_and_member_is_found_by_its_name() {
    for class in PlatformClass::all() {
        assert_eq!(PlatformClass::find(class.descriptor()), Some(class));
        for member in class.members(MemberKind::Field).chain(class.members(MemberKind::Method)) {
            assert_eq!(class.find_member(Signature::Platform(member)), Some(member));
        }
    }
}

#[test]
fn core_classes_have_their_constant_ids() {
    let hierarchy = Hierarchy::new(&[], &[]);
    for (class, expected) in [
        (ClassId::OBJECT, "Ljava/lang/Object;"),
        (ClassId::THROWABLE, "Ljava/lang/Throwable;"),
        (ClassId::STRING, "Ljava/lang/String;"),
        (ClassId::CLASS, "Ljava/lang/Class;"),
        (ClassId::METHOD_HANDLE, "Ljava/lang/invoke/MethodHandle;"),
        (ClassId::METHOD_TYPE, "Ljava/lang/invoke/MethodType;"),
        (ClassId::VAR_HANDLE, "Ljava/lang/invoke/VarHandle;"),
    ] {
        assert_eq!(hierarchy.descriptor(class), expected);
    }
}

#[test]
fn method_has_flags_generic_signature_and_exceptions() {
    let method = find_method("Ljava/util/concurrent/Future;", "get", "()Ljava/lang/Object;");
    assert_eq!(method.access(), Some(AccessFlags::PUBLIC | AccessFlags::ABSTRACT));
    assert_eq!(method.generic_signature().unwrap(), "()TV;");
    assert_eq!(
        String::from_iter(method.exceptions().map(|exception| exception.to_string())),
        "Ljava/util/concurrent/ExecutionException;Ljava/lang/InterruptedException;"
    );

    let method = find_method("Ljava/util/Arrays;", "asList", "([Ljava/lang/Object;)Ljava/util/List;");
    assert_eq!(method.access(), Some(AccessFlags::PUBLIC | AccessFlags::STATIC | AccessFlags::VARARGS));
    assert_eq!(method.generic_signature().unwrap(), "<T:Ljava/lang/Object;>([TT;)Ljava/util/List<TT;>;");
}

#[test]
fn constructor_of_an_inner_class_takes_the_enclosing_instance() {
    let prototype = "(Landroid/service/wallpaper/WallpaperService;)V";
    let constructor = find_method("Landroid/service/wallpaper/WallpaperService$Engine;", "<init>", prototype);
    assert_eq!(constructor.access(), Some(AccessFlags::PUBLIC | AccessFlags::CONSTRUCTOR));
}

#[test]
fn api_level_of_an_inherited_method_depends_on_the_referenced_class() {
    let find_level = |class, name, prototype| {
        find_class(class).find_api_level(Signature::Owned(&parse_signature(name, prototype)))
    };
    assert_eq!(find_level("Landroid/os/Bundle;", "getInt", "(Ljava/lang/String;)I"), Some(1));
    assert_eq!(find_level("Landroid/os/BaseBundle;", "getInt", "(Ljava/lang/String;)I"), Some(21));
    assert_eq!(find_level("Ljava/util/Stack;", "stream", "()Ljava/util/stream/Stream;"), Some(24));
    assert_eq!(find_level("Landroid/os/UserHandle;", "myUserId", "()I"), None);
}
