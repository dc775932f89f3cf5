//! Directories of patch files.

use snapbox::str;

use super::create_sandbox;
use crate::fixtures::{build_dex, format_runnable_class};
use crate::support::assert_snapshot;

#[test]
fn applies_compiled_files_in_order_of_name() {
    let sandbox = create_sandbox();
    sandbox.write("mod/1/helper.dex", build_dex(&[format_runnable_class("Lmod/Helper;")]));
    sandbox.write("mod/2.smali", ".patch method Lmod/Helper;->run\n.access final\n.end patch");
    sandbox.write("library.dex", build_dex(&[format_runnable_class("Lmod/Library;")]));
    sandbox.run_ok("merge library.dex -o mod/library.jar");
    sandbox.run_ok("patch in.dex mod -o out.dex");
    assert_snapshot(
        sandbox.run_ok("list classes out.dex"),
        str![[r#"
Lapp/Gate;
Lapp/ads/Banner;
Lmod/Helper;
Lmod/Library;

"#]],
    );
    assert!(sandbox.run_ok("show out.dex mod.Helper").contains(".method public static final run()V"));
}

#[test]
fn skips_assets_and_the_files_of_the_app_with_a_warning() {
    let sandbox = create_sandbox();
    sandbox.write("mod/assets/plugin.dex", build_dex(&[format_runnable_class("Lmod/Plugin;")]));
    sandbox.write("mod/fix.smali", ".patch method *->isOpen\n.return true\n.end patch");
    sandbox.write("mod/in.dex", sandbox.read("in.dex")).write("mod/out.dex", sandbox.read("in.dex"));
    assert_snapshot(
        sandbox.run_ok_stderr("patch mod/in.dex mod -o mod/out.dex"),
        str![[r#"
warning: mod/in.dex: not applied as a patch, because it is the input or the output
warning: mod/out.dex: not applied as a patch, because it is the input or the output
warning: mod: `assets/` and `lib/` are not applied, because the input contains only DEX code

"#]],
    );
    sandbox.run_ok("patch in.dex mod/fix.smali -o expected.dex");
    assert_eq!(sandbox.read("mod/out.dex"), sandbox.read("expected.dex"));
}
