//! Compares `verify --signature` with apksig 35, the library behind apksigner.
//!
//! The inputs are the corpus, apksig's own test APKs, APKs that dexsmith signs with apksig's test keys, and copies
//! with one changed byte.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf, absolute};
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, ensure};
use regex::Regex;

use crate::conformance::Case;
use crate::conformance::harness::{Harness, Input};
use crate::debian::{Apt, Package, Pin};
use crate::process::CommandExt;
use crate::workspace;

const VERSION: &str = "35.0.2-1";
const LIBRARY: Package = Package {
    suite: "trixie",
    is_source: false,
    name: "libapksig-java",
    pin: Some(Pin {
        version: VERSION,
        sha256: "231c0f14ff5362b62bf92cdfdfbad6338f45f8c2e612dc4c1c96b542160ffe2f",
    }),
};
/// apksig needs this provider for RSA-PSS.
const BOUNCY_CASTLE: Package = Package {
    suite: "trixie",
    is_source: false,
    name: "libbcprov-java",
    pin: Some(Pin {
        version: "1.80-3",
        sha256: "50e49bdaec41da915caf52501e16c89c5365ad1eeb4806c1a2a9ac6aa0703a09",
    }),
};
const SOURCE: Package = Package {
    suite: "trixie",
    is_source: true,
    name: "android-platform-tools-apksig",
    pin: Some(Pin {
        version: VERSION,
        sha256: "7d14f7f3dee4143aefe7f9dcc3559309971e801206ea811d1a4f22ebf6cf5fb9",
    }),
};

/// The ranges of API levels at which a different scheme or algorithm decides. The first is the app's own.
const SDK_RANGES: [&[&str]; 6] = [
    &[],
    &["--min-sdk-version", "1", "--max-sdk-version", "17"],
    &["--min-sdk-version", "21", "--max-sdk-version", "23"],
    &["--min-sdk-version", "24", "--max-sdk-version", "27"],
    &["--min-sdk-version", "28", "--max-sdk-version", "32"],
    &["--min-sdk-version", "33"],
];

/// The names of apksig's test keys, each with the name of its certificate.
const KEYS: [(&str, &str); 9] = [
    ("rsa-1024", "rsa-1024.x509.pem"),
    ("rsa-2048", "rsa-2048_negmod.x509.der"),
    ("rsa-16384", "rsa-16384.x509.pem"),
    ("dsa-1024", "dsa-1024.x509.pem"),
    ("dsa-2048", "dsa-2048.x509.pem"),
    ("dsa-3072", "dsa-3072.x509.pem"),
    ("ec-p256", "ec-p256.x509.pem"),
    ("ec-p384", "ec-p384.x509.pem"),
    ("ec-p521", "ec-p521.x509.pem"),
];

/// The test APKs that are mutated, besides the corpus.
const MUTATED_APKS: [&str; 3] = [
    "golden-aligned-v1v2v3-lineage-out.apk",
    "v31-rsa-2048_2-tgt-33-1-tgt-28.apk",
    "v1-only-two-signers.apk",
];
const SMALL_APK_MUTANT_COUNT: usize = 100;
const CORPUS_MUTANT_COUNT: usize = 8;

/// One verification: an APK, and flags that dexsmith and apksigner share.
struct Request {
    apk: PathBuf,
    flags: Vec<String>,
}

/// The requests of one case. If `must_be_valid`, agreeing that an APK is invalid is a failure too.
struct Group {
    name: String,
    requests: Vec<Request>,
    must_be_valid: bool,
}

pub fn build_signature_cases(harness: &Harness) -> Result<Vec<Case<'_>>> {
    let (tools, shared) = (fetch_apksig()?, Arc::new(harness.create_temp_dir()?));
    let resources = tools.join("source/src/test/resources/com/android/apksig");
    let files = workspace::list_files(&resources)?;
    let test_apks = files.iter().map(|file| Input::new(file)).filter(|file| file.name.ends_with(".apk"));
    let mut groups =
        Vec::from_iter(test_apks.chain(harness.apks().cloned()).map(|apk| list_range_requests(&apk)));
    for (key, certificate) in KEYS {
        groups.push(sign_with_each_scheme(harness, &resources, key, certificate, shared.path())?);
    }
    let random = &mut fastrand::Rng::with_seed(harness.mutation.seed);
    let stored = store_entries(&resources.join("v1-only-with-rsa-1024.apk"), shared.path())?;
    let small_apks = MUTATED_APKS.iter().map(|name| resources.join(name)).chain([stored]);
    let originals = small_apks.map(|path| (Input::new(&path), SMALL_APK_MUTANT_COUNT));
    for (apk, count) in originals.chain(harness.apks().map(|apk| (apk.clone(), CORPUS_MUTANT_COUNT))) {
        groups.push(write_mutants(&apk, count * harness.mutation.scale, random, shared.path())?);
    }

    let mut oracle_results = run_oracle(&tools, &groups, shared.path())?.into_iter();
    let create_case = |group: Group| {
        let (shared, oracle_results) =
            (Arc::clone(&shared), Vec::from_iter(oracle_results.by_ref().take(group.requests.len())));
        Case::new(group.name, move |_| {
            let _shared = shared;
            group.requests.iter().zip(oracle_results).try_for_each(|(request, oracle_result)| {
                compare_with_oracle(harness, request, &oracle_result, group.must_be_valid)
                    .with_context(|| format!("{} {}", request.apk.display(), request.flags.join(" ")))
            })
        })
    };
    Ok(groups.into_iter().map(create_case).collect())
}

/// Returns a cached directory with the unpacked `library` and `source` packages.
fn fetch_apksig() -> Result<PathBuf> {
    let directory = absolute(workspace::resolve_target_path(&format!("tools/apksig-{VERSION}")))?;
    if !directory.exists() {
        let parent = directory.parent().context("the directory has a parent")?;
        fs::create_dir_all(parent)?;
        let (apt, staged) = (Apt::new(&[LIBRARY, SOURCE])?, tempfile::TempDir::new_in(parent)?);
        apt.unpack(LIBRARY, &staged.path().join("library"))?;
        apt.unpack(BOUNCY_CASTLE, &staged.path().join("library"))?;
        apt.unpack(SOURCE, &staged.path().join("source"))?;
        fs::rename(staged.keep(), &directory)?;
    }
    Ok(directory)
}

impl Request {
    /// Creates a request with `flags`, and with the APK's v4 signature if it has one.
    fn new(apk: &Path, flags: &[&str]) -> Self {
        let mut flags = Vec::from_iter(flags.iter().map(|&flag| flag.to_owned()));
        let v4_file = apk.with_added_extension("idsig");
        if v4_file.exists() && flags.is_empty() {
            flags = vec!["--v4-signature-file".into(), v4_file.display().to_string()];
        }
        Self { apk: apk.into(), flags }
    }

    /// Returns a part of the message with which dexsmith may reject the APK although apksig accepts it.
    fn find_allowed_rejection(&self) -> Option<&'static str> {
        let name = self.apk.file_name()?.to_str()?;
        if name == "v1-only-with-nul-in-entry-name.apk" {
            // Android cannot open the archive.
            Some("contains a NUL")
        } else {
            // apksig's ASN.1 parser ignores some bits of a tag. Only in a mutant with v1 alone does no digest cover them.
            (name.starts_with("0x") && name.contains("v1-only")).then_some("[malformed-signature]")
        }
    }
}

fn list_range_requests(apk: &Input) -> Group {
    let requests = SDK_RANGES.iter().map(|flags| Request::new(&apk.path, flags)).collect();
    Group { name: apk.name.clone(), requests, must_be_valid: false }
}

/// Signs apksig's sample app, whose minSdk is 23, with several sets of schemes.
fn sign_with_each_scheme(
    harness: &Harness,
    resources: &Path,
    key: &str,
    certificate: &str,
    directory: &Path,
) -> Result<Group> {
    let mut requests = Vec::new();
    // The signer with the largest key exceeds the size limit of a v4 signature.
    let v4 = if key == "rsa-16384" { "--v4-signing-enabled=false" } else { "--v4-signing-enabled" };
    for (index, flags) in [
        &[v4][..],
        &["--v2-signing-enabled=false", v4],
        &["--v3-signing-enabled=false", v4],
        &["--v2-signing-enabled=false", "--v3-signing-enabled=false"],
    ]
    .into_iter()
    .enumerate()
    {
        let output = directory.join(format!("{key}-{index}.apk"));
        dexsmith!(
            harness,
            "sign",
            resources.join("original.apk"),
            "-o",
            output,
            "--cert",
            resources.join(certificate)
        )
        .arg("--key")
        .arg(resources.join(format!("{key}.pk8")))
        .args(flags)
        .run()?;
        requests.push(Request::new(&output, &[]));
    }
    Ok(Group { name: format!("signed with {key}"), requests, must_be_valid: true })
}

/// Returns a copy of `apk` without compression, so that a changed byte alters the text of its v1 signature.
fn store_entries(apk: &Path, directory: &Path) -> Result<PathBuf> {
    let (entries, output) = (directory.join("entries"), directory.join("v1-only-stored.apk"));
    command!("unzip", "-q", apk, "-d", entries).run()?;
    command!(
        "jar",
        "--create",
        "--no-compress",
        "--no-manifest",
        "--date=2020-01-01T00:00:00Z",
        "--file",
        output
    )
    .args(["-C".as_ref(), entries.as_path(), ".".as_ref()])
    .run()?;
    Ok(output)
}

/// Writes `count` copies of `apk` with one flipped bit. Every second one has it near the end, where the APK Signing
/// Block and the central directory are.
fn write_mutants(apk: &Input, count: usize, random: &mut fastrand::Rng, directory: &Path) -> Result<Group> {
    let (mut bytes, mut requests) = (fs::read(&apk.path)?, Vec::new());
    let magic = bytes.windows(16).rposition(|window| window == b"APK Sig Block 42");
    let block_start = magic.and_then(|magic| {
        (magic + 8).checked_sub(u64::from_le_bytes(*bytes[..magic].last_chunk()?) as usize)
    });
    for index in 0..count {
        let start = block_start.filter(|_| index % 2 == 0).unwrap_or(0);
        let (offset, bit) = (random.usize(start..bytes.len()), random.u8(0..8));
        bytes[offset] ^= 1 << bit;
        let path = workspace::write_file(directory, &format!("{offset:#x}-{bit}-{}", apk.name), &bytes)?;
        requests.push(Request::new(&path, &[]));
        bytes[offset] ^= 1 << bit;
    }
    Ok(Group { name: format!("mutants of {}", apk.name), requests, must_be_valid: false })
}

/// Returns apksig's result for each request of `groups`.
fn run_oracle(tools: &Path, groups: &[Group], directory: &Path) -> Result<Vec<String>> {
    let format_line = |Request { apk, flags }: &Request| format!("{}\t{}\n", apk.display(), flags.join("\t"));
    let lines = Vec::from_iter(groups.iter().flat_map(|group| &group.requests).map(format_line));
    let input = workspace::write_file(directory, "requests.tsv", lines.concat())?;
    let classpath = std::env::join_paths(
        ["apksig", "bcprov"].map(|name| tools.join(format!("library/usr/share/java/{name}.jar"))),
    )?;
    let oracle = workspace::resolve_path("xtask/fixtures/SignatureOracle.java");
    let output = command!("java", "-cp", classpath, oracle, input).read_stdout()?;
    let oracle_results = Vec::from_iter(output.lines().map(String::from));
    ensure!(
        oracle_results.len() == lines.len(),
        "the oracle gave {} results for {} requests",
        oracle_results.len(),
        lines.len()
    );
    Ok(oracle_results)
}

fn compare_with_oracle(
    harness: &Harness,
    request: &Request,
    oracle_result: &str,
    must_be_valid: bool,
) -> Result<()> {
    static SCHEMES: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"the signatures \(([^)]*)\)").expect("the pattern is valid"));
    let output =
        dexsmith!(harness, "verify", "--signature", request.apk).args(&request.flags).capture_output()?;
    let text = String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned();
    ensure!(matches!(output.status.code(), Some(0..=2)), "dexsmith ended with {}\n{text}", output.status);
    let expected = oracle_result.strip_prefix("valid ");
    ensure!(expected.is_some() || !must_be_valid, "apksig: {oracle_result}");
    if let Some(reason) = request.find_allowed_rejection().filter(|_| !output.status.success()) {
        ensure!(expected.is_none() || text.contains(reason), "apksig: {oracle_result}\ndexsmith: {text}");
        return Ok(());
    }
    ensure!(output.status.success() == expected.is_some(), "apksig: {oracle_result}\ndexsmith: {text}");
    // The signers are printed only if there is no warning.
    if let Some(expected) = expected.filter(|_| output.stdout.is_empty()) {
        let (schemes, digests): (BTreeSet<_>, _) =
            expected.split(' ').partition(|word| word.starts_with('v'));
        let lists = Vec::from_iter(SCHEMES.captures_iter(&text).map(|captures| captures.extract::<1>().1[0]));
        let actual_schemes = BTreeSet::from_iter(lists.iter().flat_map(|list| list.split(", ")));
        let has_signers = digests.iter().all(|digest| text.contains(digest));
        ensure!(actual_schemes == schemes && has_signers, "apksig: {oracle_result}\ndexsmith: {text}");
    }
    Ok(())
}
