//! Applies each patch in the repository's `examples` directory to an app that contains its targets.

use std::fs;
use std::path::Path;

use libtest_mimic::Trial;
use snapbox::Data;

use crate::support::{Sandbox, assert_snapshot, filter_lines, format_class, format_method};
use crate::{create_file_trials, resolve_path};

const FLAG_LOOKUP: &str = "const-string v0, \"unknown flag: \"\nconst/4 v0, 0x0\nreturn v0";
const URL_CALLS: &str = "invoke-virtual {p0}, Ljava/net/URL;->openConnection()Ljava/net/URLConnection;
    invoke-virtual {p1, p2}, Landroid/webkit/WebView;->loadUrl(Ljava/lang/String;)V
    return-void";
const CLOCK_AND_RANDOM_CALLS: &str = "invoke-static {}, Ljava/lang/System;->currentTimeMillis()J
    invoke-static {}, Ljava/lang/Math;->random()D
    invoke-virtual {p0, p1}, Ljava/util/Random;->nextInt(I)I
    return-void";

pub fn create_trials() -> Vec<Trial> {
    create_file_trials("examples", "../../examples", check_example)
}

/// Patches a class in `com.example` and one in a library. The snapshot is the smali of both.
fn check_example(path: &Path) {
    let shared_methods =
        format_method("static open(Ljava/net/URL;Landroid/webkit/WebView;Ljava/lang/String;)V", 0, URL_CALLS)
            + &format_method("static roll(Ljava/util/Random;I)V", 0, CLOCK_AND_RANDOM_CALLS);
    let app_methods = format_method("a(Ljava/lang/String;)Z", 1, FLAG_LOOKUP) + &shared_methods;
    let sandbox = Sandbox::new();
    sandbox.assemble_dex(
        "app.dex",
        &(format_class("Lcom/example/Shop;", &app_methods) + &format_class("Lorg/Library;", &shared_methods)),
    );
    sandbox.write("patch.smali", fs::read(path).unwrap()).run_ok("patch app.dex patch.smali -o out.dex");
    assert_eq!(sandbox.run_ok("verify out.dex"), "");

    let smali = sandbox.run_ok("show out.dex com.example.Shop") + &sandbox.run_ok("show out.dex org.Library");
    let snapshot = resolve_path("tests/cases/examples").join(path.file_name().unwrap()).with_extension("txt");
    assert_snapshot(filter_lines(&smali, "."), Data::read_from(&snapshot, None));
}
