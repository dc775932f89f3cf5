//! The pinned packages that the database is generated from.

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use dexsmith_analysis::ClassFile;

use crate::art::Art;
use crate::corpus::compute_sha256;
use crate::process::CommandExt;
use crate::{debian, workspace};

/// The upstream archive of Debian's `android-platform-frameworks-base`, which is Android's `frameworks/base`.
pub struct FrameworkSource {
    version: &'static str,
    sha256: &'static str,
    /// The prefix of every path in the archive.
    member_prefix: &'static str,
}

pub const ANDROID_10: FrameworkSource = FrameworkSource {
    version: "10.0.0+r36",
    sha256: "67251bc9a4152b0d4783653d9d45ec815349771f501f28a8f96479848cfee26b",
    member_prefix: "",
};

pub const ANDROID_14: FrameworkSource = FrameworkSource {
    version: "14~beta1",
    sha256: "c1d64d78588fc7641923ad05b5ef12c3366f73b8bbca429f13f60c981e166d35",
    member_prefix: "./",
};

impl FrameworkSource {
    /// Returns the text of the files at `paths` in the archive.
    pub fn read_files<const N: usize>(&self, paths: [&str; N]) -> Result<[String; N]> {
        let directory = workspace::resolve_target_path("platform").join(self.version);
        if !paths.iter().all(|path| directory.join(path).exists()) {
            fs::create_dir_all(&directory)?;
            command!("tar", "xf", self.download()?, "-C", directory)
                .args(paths.map(|path| format!("{}{path}", self.member_prefix)))
                .run()?;
        }
        let texts = paths.iter().map(|path| fs::read_to_string(directory.join(path)));
        Ok(texts.collect::<Result<Vec<_>, _>>()?.try_into().expect("there is one text for each path"))
    }

    /// Downloads the archive from the system's Debian mirror, unless it is cached.
    fn download(&self) -> Result<PathBuf> {
        const PACKAGE: &str = "android-platform-frameworks-base";
        let file_name = format!("{PACKAGE}_{}.orig.tar.xz", self.version);
        let path = workspace::resolve_target_path("platform").join(&file_name);
        if !path.exists() {
            let mirror = debian::find_mirror()?;
            command!(
                "curl",
                "-sSfL",
                "-o",
                path,
                format!("{}/pool/main/a/{PACKAGE}/{file_name}", mirror.trim_end_matches('/'))
            )
            .run()?;
        }
        ensure!(compute_sha256(&fs::read(&path)?) == self.sha256, "{} has the wrong SHA-256", path.display());
        Ok(path)
    }
}

/// Returns R8's table of the API level of each reference.
pub fn read_api_level_file(art: &Art) -> Result<Vec<u8>> {
    command!("unzip", "-p", art.compiler_path(), "resources/new_api_database.ser")
        .read_stdout_with_status(&[0])
}

/// Returns the compiled classes of Android 10's core library and of Android 6's framework.
pub fn read_class_files(art: &Art) -> Result<Vec<ClassFile>> {
    let directory = workspace::create_temp_dir()?;
    for jar in [art.library_path(), art.framework_stubs_path()] {
        // Of two classes with one name, the first is kept. The stubs include an older core library.
        command!("unzip", "-qn", jar, "*.class", "-d", directory.path()).run()?;
    }
    let paths = workspace::list_files(directory.path())?;
    paths.iter().map(|path| Ok(ClassFile::parse(&fs::read(path)?)?)).collect()
}
