//! Each kind of key and of store signs an app of each era as apksigner requires.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};

use crate::conformance::Case;
use crate::conformance::jvm::APKSIGNER;
use crate::conformance::lab::{FRAMEWORK, Lab};
use crate::process::Run;
use crate::workspace;

const MIN_SDKS: [u32; 4] = [14, 21, 24, 28];
const PASSWORD: &str = "conformance";

/// A key that keytool or OpenSSL made.
struct Key {
    /// Also the certificate's common name.
    name: String,
    flags: Vec<String>,
}

pub fn keys(lab: &Lab) -> Result<Vec<Case<'_>>> {
    let shared = Arc::new(lab.folder()?);
    let mut keys = Vec::new();
    for algorithm in ["RSA", "EC"] {
        keys.push(Key::in_store(algorithm, "PKCS12", shared.path())?);
        keys.push(Key::in_store(algorithm, "JKS", shared.path())?);
        keys.push(Key::with_certificate(algorithm, shared.path())?);
    }
    let mut cases = Vec::new();
    for min_sdk in MIN_SDKS {
        let apk = build_apk(lab, min_sdk, shared.path())?;
        for Key { name, flags } in &keys {
            let (shared, apk, name, flags) = (Arc::clone(&shared), apk.clone(), name.clone(), flags.clone());
            cases.push(Case::new(format!("{name} at minSdk {min_sdk}"), move |folder| {
                sign(lab, &shared.path().join(apk), min_sdk, &Key { name, flags }, folder)
            }));
        }
    }
    Ok(cases)
}

/// Fails unless zipalign and apksigner accept an APK. Returns apksigner's report.
pub fn expect_installable(lab: &Lab, apk: &Path) -> Result<String> {
    command!("zipalign", "-c", "-p", "4", apk).run()?;
    lab.jvm.call(&command!(APKSIGNER, "verify", "--verbose", "--print-certs", apk))
}

fn sign(lab: &Lab, apk: &Path, min_sdk: u32, key: &Key, folder: &Path) -> Result<()> {
    let (patch, output) = (workspace::path("xtask/fixtures/front.smali"), folder.join("out.apk"));
    let is_refused = key.name.starts_with("EC") && min_sdk < 18;
    dexsmith!(lab, "patch", apk, patch, "-o", output).args(&key.flags).read_allowing(&[if is_refused {
        2
    } else {
        0
    }])?;
    if is_refused {
        ensure!(!output.exists(), "a refused run wrote its output");
        return Ok(());
    }
    let report = expect_installable(lab, &output)?;
    for line in [
        format!("(JAR signing): {}", min_sdk < 24),
        "(APK Signature Scheme v3): true".to_owned(),
        format!("certificate DN: CN={}", key.name),
    ] {
        ensure!(report.contains(&line), "apksigner does not say `{line}`\n{report}");
    }
    Ok(())
}

/// Builds an unsigned app with aapt, and returns its path within the folder.
fn build_apk(lab: &Lab, min_sdk: u32, folder: &Path) -> Result<PathBuf> {
    let manifest = format!(
        r#"<manifest xmlns:android="http://schemas.android.com/apk/res/android" package="sample.app">
               <uses-sdk android:minSdkVersion="{min_sdk}"/>
               <application/>
           </manifest>"#
    );
    let (manifest, name) =
        (workspace::write(folder, "AndroidManifest.xml", manifest)?, format!("{min_sdk}.apk"));
    fs::copy(lab.corpus.app("tiny"), folder.join("classes.dex"))?;
    command!("aapt", "package", "-M", manifest, "-I", FRAMEWORK, "-F", name).current_dir(folder).run()?;
    command!("aapt", "add", name, "classes.dex").current_dir(folder).run()?;
    Ok(name.into())
}

impl Key {
    fn in_store(algorithm: &str, format: &str, folder: &Path) -> Result<Self> {
        let name = format!("{algorithm}-{format}");
        let store = folder.join(&name).to_string_lossy().into_owned();
        command!("keytool", "-genkeypair", "-keyalg", algorithm, "-storetype", format, "-keystore", store)
            .args(["-storepass", PASSWORD, "-keypass", PASSWORD, "-dname", &format!("CN={name}")])
            .run()?;
        Ok(Self { name, flags: vec!["--ks".into(), store, "--ks-pass".into(), format!("pass:{PASSWORD}")] })
    }

    fn with_certificate(algorithm: &str, folder: &Path) -> Result<Self> {
        let name = format!("{algorithm}-PKCS8");
        let [key, certificate] = ["key", "pem"].map(|end| format!("{}/{name}.{end}", folder.display()));
        let size = if algorithm == "EC" { "ec_paramgen_curve:P-256" } else { "rsa_keygen_bits:2048" };
        command!("openssl", "req", "-x509", "-noenc", "-newkey", algorithm.to_lowercase(), "-pkeyopt", size)
            .args(["-keyout", &key, "-out", &certificate, "-subj", &format!("/CN={name}")])
            .run()?;
        Ok(Self { name, flags: vec!["--key".into(), key, "--cert".into(), certificate] })
    }
}
