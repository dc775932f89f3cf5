//! The build steps for the boot classpath: Android 10's core library, and stubs of the framework.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use regex::Regex;

use super::{Art, Step, packages};
use crate::process::{CommandExt, format_excerpt};
use crate::workspace;

/// Compiles libcore to `classes.jar` and `core.jar`.
pub(super) const CORE: Step = Step {
    name: "core",
    inputs: &[include_str!("class_library.rs")],
    dependencies: &[&packages::DEBIAN, &packages::R8],
    build: build_core_library,
};

/// Converts the stubs of API level 23 to `framework.jar`, so that the verifier resolves `android.*`.
pub(super) const FRAMEWORK: Step = Step { name: "framework", build: build_framework, ..CORE };

/// The pattern of the listed sources that only javac needs, or that have a second, complete version.
const EXCLUDED_SOURCES: &str =
    "/lambda/java/java/lang/invoke/(CallSite|MethodHandle|MethodType|LambdaConv)|annotations/|Java9Lang";

/// Replacements that make libcore compile against ICU4J, from which `android.icu` is derived. ICU4J is not on the
/// boot classpath, since converting it is slow and only locale-specific classes such as `Collator` need it.
const ICU_REPLACEMENTS: [(&str, &str); 3] = [
    ("android.icu.", "com.ibm.icu."),
    ("DecimalFormat_ICU58_Android", "DecimalFormat"),
    ("\nimport com.ibm.icu.text.DecimalFormat;", "\n"),
];

/// Two calendar methods call Android's additions to ICU4J. ecj compiles them to code that throws.
const EXPECTED_ECJ_SUMMARY: &str = "2 problems (2 errors)";

fn build_core_library(art: &Art, output: &Path) -> Result<()> {
    let (libcore, scratch) = (art.libcore_source_path(), workspace::create_temp_dir()?);
    let (sources, classes) = (scratch.path().join("sources"), scratch.path().join("classes"));
    copy_sources(&libcore, &sources)?;
    fs::create_dir(&classes)?;
    let icu4j = art.sysroot_path("bookworm").join("usr/share/java/icu4j.jar");
    let log = command!("ecj", "-bootclasspath", classes, "-cp", icu4j, "-d", classes, sources)
        .args(["-8", "-nowarn", "-proceedOnError", "-proc:none", "-encoding", "UTF-8"])
        .env("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
        .capture_output()?
        .stderr;
    ensure!(
        log.trim_ascii().ends_with(EXPECTED_ECJ_SUMMARY.as_bytes()),
        "ecj failed\n{}",
        format_excerpt(&log)
    );
    command!("jar", "--create", "--no-compress", "--file", art.library_path(), "-C", classes, ".").run()?;

    let jar = output.join("core.jar");
    art.create_compiler_command("D8")
        .args(["--debug", "--min-api", "26", "--android-platform-build", "--output"])
        .args([&jar, &art.library_path()])
        .run()?;
    let mut add_resources = command!("jar", "uf", jar, "-C", libcore.join("ojluni/src/main/resources"), ".");
    let luni = libcore.join("luni/src/main/java");
    for file in workspace::list_files(&luni)? {
        if file.extension().is_some_and(|extension| extension == "properties") {
            add_resources.arg("-C").arg(&luni).arg(file.strip_prefix(&luni)?);
        }
    }
    add_resources.run()
}

/// Copies the Java files that the build files of `libcore` list to `output_directory`.
fn copy_sources(libcore: &Path, output_directory: &Path) -> Result<()> {
    let lists = fs::read_to_string(libcore.join("openjdk_java_files.bp"))?
        + &fs::read_to_string(libcore.join("non_openjdk_java_files.bp"))?;
    let (quoted_source, excluded) = (Regex::new(r#""([^"*\n]+\.java)""#)?, Regex::new(EXCLUDED_SOURCES)?);
    let names: BTreeSet<_> =
        quoted_source.captures_iter(&lists).map(|name| name.extract::<1>().1[0]).collect();
    for name in names.into_iter().filter(|name| !excluded.is_match(name)) {
        let mut text = String::from_utf8_lossy(&fs::read(libcore.join(name))?).into_owned();
        for (old, new) in ICU_REPLACEMENTS {
            text = text.replace(old, new);
        }
        let path = output_directory.join(name);
        fs::create_dir_all(path.with_file_name(""))?;
        fs::write(path, text)?;
    }
    Ok(())
}

fn build_framework(art: &Art, output: &Path) -> Result<()> {
    let scratch = workspace::create_temp_dir()?;
    // The other packages are stubs of the core library.
    command!("unzip", "-q", art.framework_stubs_path(), "-d", scratch.path())
        .args(["android/*.class", "com/android/*.class", "javax/microedition/*.class"])
        .run()?;
    art.create_compiler_command("D8")
        .args(["--debug", "--min-api", "26", "--no-desugaring", "--output"])
        .arg(output.join("framework.jar"))
        .args(workspace::list_files(scratch.path())?)
        .run()
}
