//! The build step for the classes that precede Android 10's core library, so that a newer ART accepts it.
//!
//! ART hard-codes the layout of some classes, and requires every method that it registers or treats as an
//! intrinsic.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use regex::Regex;

use super::{Art, ArtVersion, Step, class_library, replace_existing};
use crate::process::CommandExt;
use crate::workspace;

/// Writes `11.jar` and `14.jar`.
pub(super) const SHIMS: Step = Step {
    name: "shims",
    inputs: &[include_str!("shims.rs"), ADDITIONS[0], ADDITIONS[1]],
    dependencies: &[&class_library::CORE],
    build: build_shims,
};

/// The members to add or replace for every version, and those for ART 14 only.
const ADDITIONS: [&str; 2] =
    [include_str!("../../art/additions.smali"), include_str!("../../art/additions14.smali")];

/// The packages that contain the classes to patch.
const PATCHED_PACKAGES: [&str; 9] = [
    "dalvik/",
    "java/io/",
    "java/lang/",
    "java/util/concurrent/atomic/",
    "java/util/zip/",
    "libcore/io/",
    "libcore/util/",
    "org/apache/harmony/dalvik/",
    "sun/misc/",
];

/// The classes whose vtable length ART 14 hard-codes, each with the number of entries that Android 10's lacks.
const VTABLE_GROWTH: [(&str, usize); 2] = [("java/lang/Class", 14), ("java/lang/String", 13)];

/// The smali of each class, by its binary name with slashes.
type Classes = BTreeMap<String, String>;

/// The changes to the core library for one version of ART.
struct Shim<'a> {
    original: &'a Classes,
    changed: Classes,
}

fn build_shims(art: &Art, output: &Path) -> Result<()> {
    let original = disassemble_core_library(art)?;
    for version in ArtVersion::ALL {
        let mut shim = Shim { original: &original, changed: Classes::new() };
        shim.add_intrinsics(&art.art_source_path(version))?;
        shim.add_native_methods(&art.art_source_path(version))?;
        shim.add_members(ADDITIONS[0])?;
        if version == ArtVersion::V14 {
            shim.adapt_to_art14()?;
        }
        shim.assemble(&output.join(format!("{version}.jar")))?;
    }
    Ok(())
}

fn disassemble_core_library(art: &Art) -> Result<Classes> {
    let directory = workspace::create_temp_dir()?;
    let entries = crate::zip::read_entries(&art.library_path())?;
    let names: Vec<_> = entries
        .iter()
        .filter_map(|entry| entry.name.strip_suffix(".class"))
        .filter(|name| PATCHED_PACKAGES.iter().any(|package| name.starts_with(package)))
        .collect();
    let descriptors = Vec::from_iter(names.iter().map(|name| format!("L{name};"))).join(",");
    command!("baksmali", "d", "-a", "28", "-o", directory.path(), "--classes", descriptors)
        .arg(art.resolve_path("core/core.jar"))
        .run()?;
    let read_class = |file: &Path| {
        let name = file.strip_prefix(&directory)?.with_extension("");
        Ok((name.to_string_lossy().into_owned(), fs::read_to_string(file)?))
    };
    workspace::list_files(directory.path())?.iter().map(|file| read_class(file)).collect()
}

impl Shim<'_> {
    /// Declares each missing intrinsic as a native method, which throws `UnsatisfiedLinkError` if it is called.
    fn add_intrinsics(&mut self, art_source: &Path) -> Result<()> {
        let list = fs::read_to_string(art_source.join("runtime/intrinsics_list.h"))?;
        for row in Regex::new(r#"V\(\w+, k(\w+),.*"L([^"]+);", "([^"]+)", "([^"]+)"\)"#)?.captures_iter(&list)
        {
            let (_, [kind, class, name, descriptor]) = row.extract();
            let flags = match kind {
                "Static" => "private static",
                "Direct" => "private",
                "Polymorphic" => "public final varargs",
                _ => "public",
            };
            let method = format!("{name}{descriptor}");
            if self.find_method(class, &method).is_none() {
                self.put_method(class, &format!(".method {flags} native {method}\n.end method\n"))?;
            }
        }
        Ok(())
    }

    /// Declares each method that ART registers as native, with the annotation of its calling convention. A new
    /// method is private, so that no vtable changes.
    fn add_native_methods(&mut self, art_source: &Path) -> Result<()> {
        let class_pattern = Regex::new(r#"REGISTER_NATIVE_METHODS\("([^"]+)"\)"#)?;
        let method_pattern = Regex::new(
            r#"(FAST_|CRITICAL_|)NATIVE_METHOD\(\s*(\w+),\s*(\w+),((?:\s*"[^"]*")+),?\s*(\w*)\s*\)"#,
        )?;
        for file in workspace::list_files(&art_source.join("runtime/native"))? {
            let code = fs::read_to_string(file)?;
            let Some((_, [class])) = class_pattern.captures(&code).map(|groups| groups.extract()) else {
                continue;
            };
            for registration in method_pattern.captures_iter(&code) {
                let (_, [convention, prefix, name, descriptor, alias]) = registration.extract();
                let method = name.to_owned() + &descriptor.replace(['"', ' ', '\n'], "");
                let annotation = match convention {
                    "FAST_" => Some("Ldalvik/annotation/optimization/FastNative;"),
                    "CRITICAL_" => Some("Ldalvik/annotation/optimization/CriticalNative;"),
                    _ => None,
                };
                let function = format!("{prefix}_{}", if alias.is_empty() { name } else { alias });
                let flags = match self.find_method(class, &method) {
                    Some((flags, text))
                        if flags.contains("native")
                            && annotation.map_or(!text.contains("Native;"), |name| text.contains(name)) =>
                    {
                        continue;
                    }
                    Some((flags, _)) => flags.replace("native", ""),
                    None if is_static_jni_function(&code, &function) => "private static".to_owned(),
                    None => "private".to_owned(),
                };
                let body =
                    annotation.map_or_default(|name| format!(".annotation build {name}\n.end annotation\n"));
                self.put_method(class, &format!(".method {flags} native {method}\n{body}.end method\n"))?;
            }
        }
        Ok(())
    }

    fn adapt_to_art14(&mut self) -> Result<()> {
        self.replace_text("dalvik/system/ClassExt", "verifyError", "erroneousStateError")?;
        self.replace_text("java/lang/invoke/FieldVarHandle", ".class final", ".class")?;
        self.add_members(ADDITIONS[1])?;
        for (class, growth) in VTABLE_GROWTH {
            let expected_count = count_virtual_methods(&self.original[class]) + growth;
            for index in count_virtual_methods(self.edit_class(class))..expected_count {
                self.put_method(class, &format!(".method native vtablePadding{index}()V\n.end method\n"))?;
            }
        }
        // OpenJDK 9 moved these classes.
        let moved_class = Regex::new("sun/misc/(FloatingDecimal|FDBigInteger)")?;
        let rename = |text| moved_class.replace_all(text, "jdk/internal/math/$1").into_owned();
        let moved = self.original.iter().filter(|(name, _)| moved_class.is_match(name));
        self.changed.extend(moved.map(|(name, text)| (rename(name), rename(text))));
        Ok(())
    }

    /// Applies `additions`, whose format `additions.smali` describes.
    fn add_members(&mut self, additions: &str) -> Result<()> {
        for block in additions.split("\n.class ").skip(1) {
            let (header, body) = block.split_once('\n').context("a class has no body")?;
            let class = header.rsplit(' ').next().unwrap_or_default();
            let class = class.trim_start_matches('L').trim_end_matches(';');
            if body.starts_with(".super") {
                self.changed.insert(class.to_owned(), format!(".class {block}"));
                continue;
            }
            for member in body.split_inclusive(".end method\n") {
                let (fields, method) = member.split_at(member.find(".method ").unwrap_or(member.len()));
                self.edit_class(class).push_str(fields);
                if !method.is_empty() {
                    self.put_method(class, method)?;
                }
            }
        }
        Ok(())
    }

    /// Returns the flags and the whole text of `method`, which is a name and a descriptor.
    fn find_method(&self, class: &str, method: &str) -> Option<(&str, &str)> {
        let text = self.changed.get(class).or_else(|| self.original.get(class))?;
        text.match_indices("\n.method ").find_map(|(start, _)| {
            let rest = &text[start + 1..];
            let flags =
                rest.lines().next()?.strip_suffix(method)?.strip_suffix(' ')?.strip_prefix(".method")?;
            Some((flags, rest.split_inclusive(".end method\n").next()?))
        })
    }

    /// Adds the method whose smali is `text` to `class`, in place of any with the same name and descriptor.
    fn put_method(&mut self, class: &str, text: &str) -> Result<()> {
        let method = text.lines().next().and_then(|line| line.rsplit(' ').next()).unwrap_or_default();
        match self.find_method(class, method).map(|(_, old)| old.to_owned()) {
            Some(old) => self.replace_text(class, &old, text)?,
            None => self.edit_class(class).push_str(text),
        }
        Ok(())
    }

    fn replace_text(&mut self, class: &str, old: &str, new: &str) -> Result<()> {
        let text = self.edit_class(class);
        *text = replace_existing(text, old, new)?;
        Ok(())
    }

    /// Returns the smali of `class` for modification. A class that the core library lacks is created.
    fn edit_class(&mut self, class: &str) -> &mut String {
        self.changed.entry(class.to_owned()).or_insert_with(|| {
            let empty_class = || format!(".class public L{class};\n.super Ljava/lang/Object;\n");
            self.original.get(class).cloned().unwrap_or_else(empty_class)
        })
    }

    fn assemble(&self, jar: &Path) -> Result<()> {
        let directory = workspace::create_temp_dir()?;
        for (index, text) in self.changed.values().enumerate() {
            workspace::write_file(directory.path(), &format!("{index}.smali"), text)?;
        }
        // smali exits with status 0 on errors, but then writes no file.
        let dex = directory.path().join("classes.dex");
        let log = command!("smali", "a", "-a", "28", "-o", dex, directory.path()).capture_output()?.stderr;
        anyhow::ensure!(dex.exists(), "smali failed\n{}", crate::process::format_excerpt(&log));
        command!("jar", "cf", jar, "-C", directory.path(), "classes.dex").run()
    }
}

/// Returns true if the JNI `function` in `code` takes a class, or neither an environment nor a receiver.
fn is_static_jni_function(code: &str, function: &str) -> bool {
    code.split(&format!("{function}(")).skip(1).any(|rest| {
        let mut parameters = rest.split(')').next().unwrap_or_default().split(',');
        let has_environment = parameters.next().is_some_and(|first| first.contains("JNIEnv"));
        !has_environment || parameters.next().is_some_and(|second| second.contains("jclass"))
    })
}

fn count_virtual_methods(class: &str) -> usize {
    let is_direct =
        |line: &str| [" static ", " private ", " constructor "].iter().any(|flag| line.contains(flag));
    class.lines().filter(|line| line.starts_with(".method ") && !is_direct(line)).count()
}
