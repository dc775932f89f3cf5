//! Fuzzes the conversion of compact DEX.
#![no_main]

use dexsmith::DexFile;
use dexsmith::dex::raw::Header;
use dexsmith::dex::{Cursor, Packing, convert_compact_dex};
use dexsmith_fuzz::*;

const SAMPLE: &[u8] = include_bytes!("../../crates/cli/tests/it/compact/sample.cdex");

libfuzzer_sys::fuzz_target!(init: seeds::init_target("compact", || vec![SAMPLE]), |data: &[u8]| {
    if let Some(converted) = discard_error(convert_compact_dex(data)) {
        let input: &Header = Cursor::new(data, 0).read_record().unwrap();
        let output = DexFile::parse(&converted.bytes).unwrap();
        assert_eq!(output.header().class_defs.size, input.class_defs.size);
        let unmapped = &Packing::inspect(&converted.bytes).unwrap()[0].unmapped;
        assert_eq!(unmapped.len(), input.link.size.get() as usize);
    }
});
