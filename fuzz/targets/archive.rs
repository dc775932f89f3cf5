//! Fuzzes ZIP archives and bundles.
#![no_main]

use dexsmith::App;
use dexsmith_apk::testing::{TestApk, build_zip};
use dexsmith_apk::{Archive, Changes, Signing};
use dexsmith_fuzz::*;

fn create_seeds() -> Vec<Vec<u8>> {
    let (base, split) =
        (seeds::create_apk().build(), TestApk { split: Some("extra"), ..TestApk::default() }.build());
    let jar =
        build_zip(&[("classes.dex", "a"), ("classes3.dex", "b"), ("lib/x86/a.so", "c"), ("directory/", "")]);
    vec![build_zip(&[("base.apk", &base), ("extra.apk", &split)]), base, jar, seeds::create_signed_apk()]
}

libfuzzer_sys::fuzz_target!(init: seeds::init_target("archive", create_seeds), |data: &[u8]| {
    if let Some(app) = discard_error(App::from_bytes("in.apk", data.to_vec())) {
        discard_error(app.info());
        discard_error(app.to_bytes_with(Signing::Remove));
        app.take_warnings().iter().for_each(assert_no_control_chars);
    }
    let (Ok(old), mut bytes) = (Archive::open(data), Vec::new()) else { return };
    if old.write(Changes::new().put("added", b"text".as_slice()), Signing::Keep, &mut bytes).is_ok() {
        let new = Archive::open(bytes).unwrap();
        for name in old.entries().iter().map(|entry| entry.name()).filter(|&name| name != "added") {
            if let Ok(content) = old.read(old.entry(name).unwrap()) {
                assert_eq!(new.read(new.entry(name).unwrap()).unwrap(), content, "{name}");
            }
        }
    }
});
