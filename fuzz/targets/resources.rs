//! Fuzzes binary XML and resource tables. The first byte selects an APK entry, and the rest is its content.
#![no_main]

use std::sync::LazyLock;

use dexsmith::App;
use dexsmith::find::{Filter, MatchDetail, Pattern, Query};
use dexsmith_apk::testing::{TestApk, build_zip};
use dexsmith_apk::{Archive, Changes, MANIFEST, ManifestEdits, ReferenceScope};
use dexsmith_fuzz::*;

const CONFIG: &str = "res/xml/network.xml";
const NAMES: [&str; 3] = [MANIFEST, "resources.arsc", CONFIG];

static CONTENTS: LazyLock<[Vec<u8>; 3]> =
    LazyLock::new(|| NAMES.map(|name| read_entry(&seeds::create_apk(), name)));

fn read_entry(apk: &TestApk, name: &str) -> Vec<u8> {
    let apk = Archive::open(apk.build()).unwrap();
    apk.read(apk.entry(name).unwrap()).unwrap().into_owned()
}

fn create_seeds() -> Vec<Vec<u8>> {
    let without_config = read_entry(&TestApk::default(), MANIFEST);
    let fixture = Archive::open(include_bytes!("../../crates/resources/tests/fixture/app.apk")).unwrap();
    let [table, layout] = [NAMES[1], "res/layout/login.xml"]
        .map(|name| fixture.read(fixture.entry(name).unwrap()).unwrap().into_owned());
    (0..)
        .zip(CONTENTS.iter().chain([&without_config, &table, &layout]))
        .map(|(selector, content)| [&[selector], &content[..]].concat())
        .collect()
}

libfuzzer_sys::fuzz_target!(init: seeds::init_target("resources", create_seeds), |data: &[u8]| {
    let Some((&choice, content)) = data.split_first() else { return };
    let mut entries = [0, 1, 2].map(|index| (NAMES[index], &CONTENTS[index][..]));
    entries[usize::from(choice) % 3].1 = content;
    let apk = Archive::open(build_zip(&entries)).unwrap();
    [MANIFEST, CONFIG].iter().flat_map(|name| apk.decode_xml(name)).for_each(assert_no_control_chars);
    _ = apk.find_code_references(&Changes::new(), ReferenceScope::All);
    _ = apk.rename_classes(&mut Changes::new(), ReferenceScope::All, |name| Some(format!("x.{name}")));
    if let Ok(app) = App::from_bytes("app.apk", build_zip(&entries)) {
        let values = app.show_resources(&"@*/*".parse().unwrap()).into_iter().flatten().flat_map(|resource| resource.values);
        values.filter_map(|value| value.xml).for_each(assert_no_control_chars);
        let query = Query::from_iter([Filter::Text(Pattern::from_literal("a"))]);
        _ = app.find(&query, MatchDetail::Hits, |_, found| {
            found.hits.into_iter().for_each(|hit| assert_no_control_chars(hit.text));
            Ok(())
        });
    }

    let (add_permissions, mut changes) = (vec!["a.B".into()], Changes::new());
    let edits = ManifestEdits::default().with_debuggable(true).with_cleartext(true).with_trust_user_certs(true).with_add_permissions(add_permissions);
    if apk.edit_manifest(&edits, &mut changes).is_ok() {
        assert!(apk.read_manifest_after(&changes).unwrap().unwrap().debuggable);
    }
});
