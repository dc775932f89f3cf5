//! Runs the examples in the README and in `docs/`.

use libtest_mimic::Trial;
use snapbox::str;

use crate::create_trial;
use crate::support::{Sandbox, assert_snapshot};

const README: &str = include_str!("../../../../README.md");
const COMMANDS: &str = include_str!("../../../../docs/commands.md");
const PATCH_LANGUAGE: &str = include_str!("../../../../docs/patch-language.md");

/// The app that the examples refer to.
const APP: &str = r#"
.class public final Lcom/example/Gate;
.super Ljava/lang/Object;
.field private cache:Ljava/lang/String;
.field static final HOST:Ljava/lang/String; = "http://old.example.com"
.method public native isOpen()Z
.end method
.method public native legacy()V
.end method
.method public check(Ljava/lang/String;)Z
    .locals 1
    const-string v0, "token expired"
    invoke-static {}, Ljava/lang/System;->currentTimeMillis()J
    const/4 v0, 0x0
    return v0
.end method
.method public static quit(I)V
    .locals 0
    invoke-static {p0}, Ljava/lang/System;->exit(I)V
    return-void
.end method

.class public Lcom/example/ads/Banner;
.super Ljava/lang/Object;
"#;

pub fn create_trials() -> Vec<Trial> {
    let mut trials = vec![create_trial("docs::readme".to_owned(), check_readme_commands)];

    let patches = Vec::from_iter(extract_code_blocks(PATCH_LANGUAGE, "smali"));
    assert!(patches.len() >= 5, "patch-language.md has only {} smali blocks", patches.len());
    trials.extend(patches.into_iter().enumerate().map(|(index, patch)| {
        create_trial(format!("docs::patch_language::block_{}", index + 1), move || check_patch(patch))
    }));

    let selector_table = COMMANDS.split("| Selector |").nth(1).unwrap().split("##").next().unwrap();
    let selectors = Vec::from_iter(selector_table.split('`').skip(1).step_by(2));
    assert!(selectors.len() >= 10, "commands.md has only {} selectors", selectors.len());
    trials.extend(selectors.into_iter().map(|selector| {
        create_trial(format!("docs::selectors::{selector}"), move || check_selector(selector))
    }));
    trials
}

/// Returns the content of each fenced code block in `page` that is tagged with `language`.
fn extract_code_blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```").skip(1).step_by(2).filter_map(move |block| block.strip_prefix(language))
}

/// Splits a command line into arguments. The examples use only double quotes, and no escapes.
fn split_arguments(line: &str) -> Vec<&str> {
    let parts = line.split(" #").next().unwrap().split('"').enumerate();
    parts
        .flat_map(|(index, part)| if index % 2 == 1 { vec![part] } else { part.split_whitespace().collect() })
        .collect()
}

/// Runs the commands in order and in one sandbox, because some read the output of others.
fn check_readme_commands() {
    let sandbox = Sandbox::new();
    sandbox.write_apk("app.apk", 24, &[("classes.dex", &sandbox.assemble_dex("classes.dex", APP))]);
    sandbox.write("fix.smali", extract_code_blocks(README, "smali").next().unwrap());
    let lines = extract_code_blocks(README, "sh").flat_map(str::lines);
    let commands = Vec::from_iter(lines.filter_map(|line| line.strip_prefix("dexsmith ")));
    assert!(commands.len() >= 7, "the README has only {} commands", commands.len());
    for command in commands {
        let output = sandbox.run_args(&split_arguments(command));
        assert_eq!(output.status, 0, "`{command}`:\n{}", output.stderr);
    }
    assert_snapshot(
        sandbox.run_ok("show patched.apk com.example.Gate.check"),
        str![[r#"
.method public check(Ljava/lang/String;)Z
    .registers 4

    const-string v1, "Lcom/example/Gate;->check(Ljava/lang/String;)Z"

    invoke-static {v1, p1}, Landroid/util/Log;->d(Ljava/lang/String;Ljava/lang/String;)I

    const-string v0, "token expired"

    invoke-static {}, Ljava/lang/System;->currentTimeMillis()J

    const/4 v0, 0x0

    const/4 v0, 0x1

    return v0
.end method

"#]],
    );
}

fn check_patch(patch: &str) {
    let sandbox = Sandbox::new();
    let input = sandbox.assemble_dex("classes.dex", APP);
    if patch.contains(".patch xml") {
        return check_xml_patch(&sandbox, &input, patch);
    }
    sandbox.write("fix.smali", patch).run_ok("patch classes.dex fix.smali -o out.dex");
    assert!(sandbox.read("out.dex") != input, "the patch changes nothing:{patch}");
}

fn check_xml_patch(sandbox: &Sandbox, dex: &[u8], patch: &str) {
    const LAYOUT: &str = r#"<LinearLayout xmlns:android="http://schemas.android.com/apk/res/android">
        <Button android:id="@+id/buy"/><com.example.ads.Banner/></LinearLayout>"#;
    sandbox.write_apk("base.apk", 24, &[("classes.dex", dex)]).write("overlay/res/layout/main.xml", LAYOUT);
    sandbox.write(
        "overlay/res/values/strings.xml",
        r#"<resources><string name="mod_notice">Mod</string></resources>"#,
    );
    sandbox.run_ok("patch base.apk overlay --no-verify -o in.apk");
    sandbox.write("fix.smali", patch).run_ok("patch in.apk fix.smali -o out.apk");
    let layout = sandbox.run_ok("show out.apk res/layout/main.xml");
    assert!(layout.contains("@string/mod_notice") && !layout.contains("Banner"), "{layout}");
}

fn check_selector(selector: &str) {
    let sandbox = Sandbox::new();
    let extra_members = ".method native check(Ljava/lang/String;[I)V\n.end method\n.field calls:I\n\
        .method native onCreate(Landroid/os/Bundle;)V\n.end method\n.field private";
    sandbox.assemble_dex("classes.dex", &APP.replacen(".field private", extra_members, 1));
    let output = sandbox.run_args(&["show", "classes.dex", selector]);
    assert_eq!(output.status, 0, "{}", output.stderr);
}
