//! Fuzzes the reader of class files.
#![no_main]

use dexsmith::analysis::{ClassFile, ClasspathEntry, Hierarchy};
use dexsmith_fuzz::*;

/// A class `A` that extends itself, with the method `A()V`.
const SEED: &[u8] = b"\xca\xfe\xba\xbe\0\0\0\x3d\0\x04\x01\0\x01A\x07\0\x01\x01\0\x03()V\
    \0\x21\0\x02\0\x02\0\0\0\0\0\x01\0\x01\0\x01\0\x03\0\0\0\0";

libfuzzer_sys::fuzz_target!(init: seeds::init_target("class_file", || vec![SEED]), |data: &[u8]| {
    let Some(class_file) = discard_error(ClassFile::parse(data)) else { return };
    let classes = vec![class_file];
    let hierarchy = Hierarchy::new(&[], &[ClasspathEntry::Provider(&classes)]);
    let Some(class) = hierarchy.find_class(classes[0].descriptor()) else { return };
    for (signature, _) in classes[0].members().iter() {
        hierarchy.resolve_signature(class, signature);
    }
});
