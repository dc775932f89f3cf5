//! The build step for native code: libcore's JNI libraries, and a launcher for each runtime.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use rayon::iter::{IntoParallelRefIterator, ParallelIterator};

use super::{Art, ArtVersion, Step, packages, replace_existing};
use crate::process::CommandExt;
use crate::workspace;

pub(super) const NATIVE: Step = Step {
    name: "native",
    inputs: &[
        include_str!("native.rs"),
        include_str!("../../art/launcher.cc"),
        include_str!("../../art/debian14.cc"),
        include_str!("../../art/include/compat.h"),
        include_str!("../../art/include/fdlibm_libc.h"),
        include_str!("../../art/include/ureslocs.h"),
        include_str!("../../art/include/ustrenum.h"),
    ],
    dependencies: &[&packages::DEBIAN],
    build: build_native_code,
};

const ANDROID_LIBRARIES: &str = "usr/lib/x86_64-linux-gnu/android";
const LUNI: &str = "luni/src/main/native";
const OJLUNI: &str = "ojluni/src/main/native";

/// Each patch of libcore: the file name, the old text and the new text.
const LIBCORE_PATCHES: [(&str, &str, &str); 3] = [
    // The system's ICU contains its data, so Android's data file is not mapped.
    ("libcore_icu_ICU.cpp", "IcuDataMap::Create(getRuntimeModulePath())", "nullptr"),
    ("libcore_icu_ICU.cpp", "icu_datamap_from_runtime_module_ == nullptr", "false"),
    ("StrictMath.c", "../../external/fdlibm/fdlibm.h", "fdlibm_libc.h"),
];

const LIBCORE_FLAGS: &str = "-w -fPIC -D_GNU_SOURCE -D_LARGEFILE64_SOURCE -DLINUX -DU_USING_ICU_NAMESPACE=0 \
                             -DU_DEFINE_FALSE_AND_TRUE=1";

fn build_native_code(art: &Art, output: &Path) -> Result<()> {
    let scratch = workspace::create_temp_dir()?;
    build_jni_libraries(art, output, scratch.path())?;
    ArtVersion::ALL.par_iter().try_for_each(|&version| build_launcher(art, version, output))?;
    // Both runtimes use the version that the JNI libraries were compiled for.
    let helper = "libnativehelper.so.0";
    fs::copy(art.sysroot_path("bookworm").join(ANDROID_LIBRARIES).join(helper), output.join(helper))?;
    Ok(fs::create_dir_all(output.join("root/dalvik-cache/x86_64"))?)
}

fn build_jni_libraries(art: &Art, output: &Path, scratch: &Path) -> Result<()> {
    let (libcore, sysroot) = (art.libcore_source_path(), art.sysroot_path("bookworm"));
    let create_compiler_command = || {
        let mut clang = command!("clang-14", "-I", workspace::resolve_path("xtask/art/include"));
        clang.args(LIBCORE_FLAGS.split_whitespace()).arg("-I").arg(libcore.join(LUNI));
        for directory in ["usr/include/android", "usr/include/android/nativehelper"] {
            clang.arg("-I").arg(sysroot.join(directory));
        }
        clang
    };
    // Parsing the standard library's headers is most of the work for a C++ file.
    let header = scratch.join("compat.pch");
    create_compiler_command()
        .args(["-std=gnu++17", "-x", "c++-header", "-o"])
        .args([&header, &workspace::resolve_path("xtask/art/include/compat.h")])
        .run()?;

    let mut javacore = workspace::list_files(&libcore.join(LUNI))?;
    javacore.extend(workspace::list_files(&libcore.join("dalvik/src/main/native"))?);
    javacore.retain(|file| is_cpp(file));
    let blueprint = fs::read_to_string(libcore.join(OJLUNI).join("Android.bp"))?;
    let listed = blueprint.split('"').filter(|name| name.ends_with(".c") || name.ends_with(".cpp"));
    let openjdk = listed.map(|name| libcore.join(OJLUNI).join(name)).collect();
    for (name, sources, libraries) in [
        ("libjavacore.so", javacore, &["-lexpat", "-lziparchive"][..]),
        ("libopenjdk.so", openjdk, &["-ljavacore"]),
    ] {
        let directory = scratch.join(name);
        fs::create_dir(&directory)?;
        let compile = |source: &PathBuf| {
            let mut clang = create_compiler_command();
            if is_cpp(source) {
                clang.args(["-std=gnu++17", "-include-pch"]).arg(&header);
            }
            compile_patched(clang, source, &directory)
        };
        let objects: Vec<_> = sources.par_iter().map(compile).collect::<Result<_>>()?;
        command!("clang++-14", "-shared", "-o", output.join(name), format!("-Wl,-Bsymbolic,-soname,{name}"))
            .args(objects)
            .args([Path::new("-L"), output, Path::new("-L"), &sysroot.join(ANDROID_LIBRARIES)])
            .args(["-lnativehelper", "-llog", "-lbase", "-lcrypto", "-licuuc", "-licui18n", "-lz"])
            .args(libraries)
            .run()?;
    }
    // ART loads this library at startup. In Android 10, its functions are part of libjavacore.
    command!("clang-14", "-shared", "-o", output.join("libicu_jni.so"), "-x", "c", "/dev/null").run()
}

fn is_cpp(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "cpp")
}

/// Compiles a copy of `source` in `directory`, with `LIBCORE_PATCHES` applied. Returns the object file.
fn compile_patched(mut clang: Command, source: &Path, directory: &Path) -> Result<PathBuf> {
    let name = source.file_name().context("a source has no file name")?.to_string_lossy();
    let mut text = String::from_utf8_lossy(&fs::read(source)?).into_owned();
    for (_, old, new) in LIBCORE_PATCHES.iter().filter(|patch| patch.0 == name) {
        text = replace_existing(&text, old, new)?;
    }
    let copy = workspace::write_file(directory, &name, text)?;
    let object = copy.with_added_extension("o");
    clang.arg("-iquote").arg(source.with_file_name("")).arg("-c").arg(copy).arg("-o").arg(&object).run()?;
    Ok(object)
}

fn build_launcher(art: &Art, version: ArtVersion, output: &Path) -> Result<()> {
    let (source, sysroot) = (art.art_source_path(version), art.sysroot_path(version.suite()));
    let mut clang = command!("clang++-14", "-o", output.join(format!("launcher{version}")));
    clang.current_dir(&source).args(read_preprocessor_flags(&source, &sysroot)?);
    clang
        .arg("-I")
        .arg(sysroot.join("usr/include/android"))
        .arg("-idirafter")
        .arg(sysroot.join("usr/include"));
    // Without optimization, ART's inline functions refer to symbols that libart does not export.
    clang.args(["-std=gnu++17", "-w", "-O1", "-fPIC", "-fno-rtti", "-fno-exceptions", "-fno-access-control"]);
    clang.args([
        "-DNDEBUG",
        &format!("-DART_VERSION={version}"),
        "-include",
        "assert.h",
        "-include",
        "math.h",
    ]);
    clang.arg(workspace::resolve_path("xtask/art/launcher.cc")).arg("openjdkjvm/OpenjdkJvm.cc");

    // Debian's libart does not list all of its dependencies.
    let mut libraries = vec![
        "sigchain.so.0",
        "art.so.0",
        "base.so.0",
        "log.so.0",
        "backtrace.so.0",
        "ziparchive.so.0",
        "nativebridge.so.0",
        "nativeloader.so.0",
        "dexfile_external.so.0",
        "lz4.so.1",
        "z.so.1",
        "atomic.so.1",
    ];
    match version {
        ArtVersion::V11 => libraries.push("dexfile_support.so.0"),
        ArtVersion::V14 => {
            // A copy, since adding its directory to the search path would also select Debian 13's C library.
            let tinyxml = "libtinyxml2.so.11";
            fs::copy(sysroot.join("usr/lib/x86_64-linux-gnu").join(tinyxml), output.join(tinyxml))?;
            clang.arg(workspace::resolve_path("xtask/art/debian14.cc"));
            libraries.extend(["cpu_features.so.0", "tinyxml2.so.11"]);
        }
    }
    clang.args(["-rdynamic", "-Wl,--no-as-needed,--allow-shlib-undefined"]);
    clang.arg("-L").arg(sysroot.join(ANDROID_LIBRARIES)).arg("-L").arg(output);
    clang.args(libraries.iter().map(|name| format!("-l:lib{name}"))).run()
}

/// Returns the `-D` and `-I` flags that Debian compiled libart with. The layout of ART's classes depends on them.
fn read_preprocessor_flags(source: &Path, sysroot: &Path) -> Result<Vec<String>> {
    let makefile = fs::read_to_string(source.join("debian/libart.mk"))?;
    let assignments = makefile.split("\n\n").filter_map(|paragraph| paragraph.split_once("CPPFLAGS += "));
    let flags = assignments.flat_map(|(_, value)| value.split_whitespace());
    Ok(flags
        .filter(|flag| (flag.starts_with("-D") || flag.starts_with("-I")) && !flag.contains('$'))
        .map(|flag| flag.replace("-I/", &format!("-I{}/", sysroot.display())))
        .collect())
}
