//! Loading of keys from each supported format, and redaction of secrets. `fixtures/generate.sh` wrote the files.

use std::fs;
use std::path::{Path, PathBuf};

use base64ct::{Base64, Encoding};
use dexsmith_apk::testing::{TestApk, get_test_key};
use dexsmith_apk::{KeyFiles, KeyOrigin, Password, Result, SigningKey};
use dexsmith_base::DiagnosticCode;
use tempfile::TempDir;

use crate::*;

fn write_file(directory: &TempDir, name: &str, content: impl AsRef<[u8]>) -> Option<PathBuf> {
    let path = directory.path().join(name);
    fs::write(&path, content).unwrap();
    Some(path)
}

fn load_key(files: &KeyFiles) -> Result<SigningKey> {
    files.load(&mut |_| Err(std::io::Error::other("no terminal")))
}

fn parse_password(spec: &str) -> Option<Password> {
    spec.parse().ok()
}

fn read_key_file(name: &str) -> Vec<u8> {
    read_fixture(&format!("keys/{name}"))
}

fn select_store(name: &str, store_password: &str, key_password: Option<&str>) -> KeyFiles {
    KeyFiles {
        store: Some(resolve_fixture(&format!("keys/{name}"))),
        store_password: Some(Password::literal(store_password)),
        key_password: key_password.map(Password::literal),
        ..KeyFiles::default()
    }
}

/// Loads a key store with the content `store`, whose passwords are those of the `java` fixtures.
fn load_store_bytes(store: &[u8]) -> Result<SigningKey> {
    let directory = TempDir::new().unwrap();
    load_key(&KeyFiles {
        store: write_file(&directory, "store", store),
        ..select_store("", "secret", Some("other"))
    })
}

fn load_pair(key: &[u8], certificate: &[u8], password: &str) -> Result<SigningKey> {
    let directory = TempDir::new().unwrap();
    load_key(&KeyFiles {
        key: write_file(&directory, "key", key),
        certificate: write_file(&directory, "certificate", certificate),
        key_password: Some(Password::literal(password)),
        ..KeyFiles::default()
    })
}

fn encode_pem(label: &str, bytes: &[u8]) -> Vec<u8> {
    let body = Base64::encode_string(bytes);
    format!("\u{feff}comment\r\n-----BEGIN {label}-----\r\n{body}\r\n-----END {label}-----\r\n").into_bytes()
}

/// Signs an app for `min_sdk` with `key`, asserts that it verifies with all three schemes, and returns it.
#[track_caller]
fn sign_and_verify(key: &SigningKey, min_sdk: u32) -> Apk {
    let unsigned = open_apk(TestApk { min_sdk, ..TestApk::default() }.build());
    let (apk, _) = rewrite_apk(&unsigned, &Changes::new(), Signing::Key(key));
    let verification = apk.verify_signatures(min_sdk..=u32::MAX, None).unwrap();
    assert_eq!(verification.findings, []);
    let [signer] = &verification.signers[..] else { panic!("expected one signer") };
    assert_eq!((&signer.certificate, signer.schemes.len()), (key.certificate(), 3));
    apk
}

#[test]
fn loads_each_key_store_format() {
    let expected = read_key_file("p256.crt");
    for (name, store_password, key_password) in [
        ("java.p12", "secret", Some("other")),
        ("java.jks", "secret", Some("other")),
        ("java.jceks", "secret", Some("other")),
        ("java-bytewise.jks", "störe", None),
        ("bc.bks", "secret", Some("other")),
        ("bc-v1.bks", "secret", Some("other")),
        ("bc-no-password.bks", "", None),
        ("bc-key-password-only.bks", "", Some("secret")),
        ("bc-key-password-only.bks", "secret", None),
        ("bc-ber.p12", "secret", None),
        ("openssl.p12", "secret", None),
        ("openssl.p12", "secret", Some("ignored, as by keytool")),
        ("openssl-legacy.p12", "secret", None),
        ("openssl-plain.p12", "secret", None),
        ("openssl-no-password.p12", "", None),
    ] {
        let key = load_key(&select_store(name, store_password, key_password));
        assert_eq!(key.unwrap_or_else(|error| panic!("{error}")).certificate().der(), expected, "{name}");
    }
    // The indefinite length of BER.
    assert_eq!(read_key_file("bc-ber.p12")[..2], [0x30, 0x80]);
}

#[test]
fn distinguishes_incorrect_store_password_from_incorrect_key_password() {
    for name in ["java.p12", "java.jks", "java.jceks", "bc.bks"] {
        assert_error_contains(
            load_key(&select_store(name, "no", Some("other"))),
            "store password is incorrect",
        );
        assert_error_contains(
            load_key(&select_store(name, "secret", Some("no"))),
            "key password is incorrect",
        );
        assert_error_contains(load_key(&select_store(name, "secret", None)), "no password for key \"mine\"");
    }
}

#[test]
fn ignores_bytes_after_key_store_key_and_certificate() {
    let append_bytes = |name| [&read_key_file(name)[..], b"\r\n\0junk"].concat();
    for name in ["java.p12", "java.jks", "java.jceks", "bc.bks", "bc-ber.p12"] {
        assert_eq!(load_store_bytes(&append_bytes(name)).unwrap().certificate().subject(), "CN=p256");
    }
    let key = load_pair(&append_bytes("p256.pk8"), &append_bytes("p256.crt"), "").unwrap();
    assert_eq!(key.certificate().der(), read_key_file("p256.crt"));
}

#[test]
fn truncated_key_files_are_errors() {
    let certificate = read_key_file("p256.crt");
    for name in ["java.p12", "java.jks", "bc.bks", "bc-ber.p12", "p256.pk8", "p256.PBE-SHA1-3DES.pk8"] {
        let file = read_key_file(name);
        for len in (0..file.len()).step_by(7) {
            assert!(load_store_bytes(&file[..len]).is_err(), "{name} at {len} bytes");
            assert!(load_pair(&file[..len], &certificate, "secret").is_err(), "{name} at {len} bytes");
        }
    }
}

#[test]
fn limits_key_derivation_cost() {
    let mut store = read_key_file("bc.bks");
    // The iteration count follows the version and a 20-byte salt with its length.
    overwrite_bytes(&mut store, 28, &i32::MAX.to_be_bytes());
    assert_eq!(load_store_bytes(&store).unwrap_err().code(), DiagnosticCode::LimitExceeded);
}

#[test]
fn selects_key_by_alias() {
    let files = select_store("debug.keystore", "android", None);
    let load_with_alias = |alias: &str| load_key(&KeyFiles { alias: Some(alias.into()), ..files.clone() });
    assert_eq!(load_with_alias("SECOND").unwrap().certificate().subject(), "CN=p384");
    assert_error_contains(load_with_alias("three"), "the store has [\"androiddebugkey\", \"second\"]");
    assert_eq!(load_key(&files).unwrap_err().code(), DiagnosticCode::AmbiguousKey);

    let unnamed = KeyFiles { alias: Some("1".into()), ..select_store("openssl.p12", "secret", None) };
    assert_eq!(load_key(&unnamed).unwrap().certificate().subject(), "CN=p256");
}

#[test]
fn reads_both_passwords_from_prompt_or_from_one_file() {
    let files = KeyFiles { store_password: None, ..select_store("java.p12", "", None) };
    let mut responses = ["secret", "other"].into_iter();
    let key = files.load(&mut |_| Ok(responses.next().unwrap().into())).unwrap();

    let directory = TempDir::new().unwrap();
    let utf16: Vec<u8> = "\u{feff}secret\r\nother\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let file =
        parse_password(&format!("file:{}", write_file(&directory, "passwords", utf16).unwrap().display()));
    let files = KeyFiles { store_password: file.clone(), key_password: file, ..files };
    assert_eq!(load_key(&files).unwrap().certificate(), key.certificate());
}

#[test]
fn reads_password_from_environment_variable() {
    let load_with_variable = |name: &str| {
        load_key(&KeyFiles {
            store_password: parse_password(&format!("env:{name}")),
            ..select_store("java.jks", "", None)
        })
    };
    assert_error_contains(load_with_variable("CARGO_PKG_NAME"), "store password is incorrect");
    assert_error_contains(load_with_variable("DEXSMITH_UNSET"), "is not set");
}

#[test]
fn loads_pkcs8_and_traditional_keys_in_der_and_pem() {
    for name in ["rsa1024", "p256", "dsa1024"] {
        let [pkcs8, traditional, certificate] =
            ["pk8", "traditional.pem", "crt"].map(|extension| read_key_file(&format!("{name}.{extension}")));
        let body = str::from_utf8(&traditional).unwrap().lines().filter(|line| !line.starts_with('-'));
        let traditional_der = Base64::decode_vec(&body.collect::<String>()).unwrap();
        // `openssl ecparam -genkey` writes the parameters before the key.
        let with_parameters = [encode_pem("EC PARAMETERS", &[6, 1, 0]), traditional].concat();
        for key in [encode_pem("PRIVATE KEY", &pkcs8), pkcs8, with_parameters, traditional_der] {
            let loaded = load_pair(&key, &encode_pem("CERTIFICATE", &certificate), "").unwrap();
            assert_eq!(loaded.certificate().der(), certificate);
            assert_error_contains(load_pair(&key, &read_key_file("p384.crt"), ""), "belongs to another key");
        }
    }
}

#[test]
fn decrypts_each_key_encryption_scheme() {
    let certificate = read_key_file("p256.crt");
    let names = "aes128.pem aes256.pem des3.pem scrypt.pem PBE-MD5-DES.pk8 PBE-SHA1-RC2-64.pk8 \
        PBE-SHA1-RC4-128.pk8 PBE-SHA1-2DES.pk8 PBE-SHA1-3DES.pk8";
    for name in names.split(' ') {
        let key = read_key_file(&format!("p256.{name}"));
        assert_eq!(load_pair(&key, &certificate, "secret").expect(name).certificate().der(), certificate);
        assert_error_contains(load_pair(&key, &certificate, "no"), "key password is incorrect");
    }
}

#[test]
fn signs_with_each_key_algorithm() {
    for name in ["rsa512", "rsa8448", "dsa1024", "dsa2048", "p256", "p384", "p521"] {
        let key = load_fixture_key(name);
        assert!(sign_and_verify(&key, 21).bytes() == sign_and_verify(&key, 21).bytes(), "{name}");
    }
}

#[test]
fn dsa_key_uses_sha1_below_api_level_21() {
    for (min_sdk, attribute) in [(20, "SHA1-Digest"), (21, "SHA-256-Digest")] {
        let apk = sign_and_verify(&load_fixture_key("dsa1024"), min_sdk);
        assert!(apk.entry("META-INF/CERT.DSA").is_some());
        assert!(String::from_utf8(read_entry(&apk, "META-INF/MANIFEST.MF")).unwrap().contains(attribute));
    }
}

#[test]
fn signs_with_modulus_that_lacks_its_leading_zero() {
    let original = read_key_file("rsa1024.crt");
    let modulus = find_bytes(&original, &[2, 0x81, 0x81, 0]);
    let public_key = &original[modulus - 25..modulus + 137];
    // The last length byte of the certificate, its body, the key's info, its bit string, the key and the modulus.
    let mut certificate = original.clone();
    [3, 7, modulus - 23, modulus - 5, modulus - 1, modulus + 2]
        .iter()
        .for_each(|&offset| certificate[offset] -= 1);
    certificate.remove(modulus + 3);

    let apk = sign_and_verify(&load_pair(&read_key_file("rsa1024.pk8"), &certificate, "").unwrap(), 21);
    // The v2 and v3 signers each have the certificate verbatim, and a public key with the leading zero.
    assert_eq!(
        [&certificate, public_key].map(|needle| memchr::memmem::find_iter(apk.bytes(), needle).count()),
        [2, 2]
    );
}

#[test]
fn names_unsupported_key_algorithms() {
    for (name, expected) in [
        ("secp256k1", "on the curve secp256k1"),
        ("ed25519", "Ed25519"),
        ("explicit-curve", "explicit curve parameters"),
    ] {
        let [key, certificate] =
            ["pk8", "crt"].map(|extension| read_key_file(&format!("{name}.{extension}")));
        assert_error_contains(load_pair(&key, &certificate, ""), expected);
    }
}

#[test]
fn names_unsupported_formats_with_conversion_command() {
    let base64 = Base64::encode_string(&read_key_file("java.jks")).into_bytes();
    for (file, format, command) in [
        (read_key_file("bc.uber"), "UBER", "-srcstoretype UBER"),
        (read_key_file("bc.bcfks"), "BCFKS", "-srcstoretype BCFKS"),
        (encode_pem("OPENSSH PRIVATE KEY", b"openssh-key-v1"), "OpenSSH", "ssh-keygen"),
        (b"PuTTY-User-Key-File-3: ssh-rsa\n".to_vec(), "PuTTY", "puttygen"),
        (b"\x1e\xf1\xb5\xb0\0\0\0\0".to_vec(), "PVK", "-inform PVK"),
        (base64, "base64", "base64 -d"),
    ] {
        for error in [load_store_bytes(&file), load_pair(&file, &[], "")].map(Result::unwrap_err) {
            assert!(
                error.message().contains(format) && error.diagnostic().help[0].contains(command),
                "{error:?}"
            );
        }
    }
}

#[test]
fn names_file_of_another_kind() {
    let [store, key, certificate] = ["java.p12", "p256.pk8", "p256.crt"].map(read_key_file);
    assert_error_contains(load_store_bytes(&key), "found a private key file");
    assert_error_contains(load_pair(&store, &certificate, ""), "found a key store");
    assert_error_contains(load_pair(&certificate, &key, ""), "found a certificate");
    assert_error_contains(
        load_pair(&key, &key, ""),
        "expected an X.509 certificate, found a private key file",
    );
    assert_error_contains(load_pair(b"junk", &certificate, ""), "PKCS#8");
}

#[test]
fn debug_output_and_errors_omit_secrets() {
    for spec in ["pass:hunter2", "hunter2", "hunter2:x"] {
        let files = KeyFiles { store_password: parse_password(spec), ..select_store("java.jks", "", None) };
        let error = load_key(&files).unwrap_err();
        assert!(!format!("{files:?} {error} {error:?}").contains("hunter2"));
    }
    let expected =
        format!("SigningKey {{ certificate: {:?}, origin: Memory, .. }}", get_test_key().certificate());
    assert_eq!(format!("{:?}", get_test_key()), expected);
}

#[test]
fn certificate_chain_is_embedded_verbatim_and_in_order() {
    // A non-minimal length is not canonical DER, and makes the leaf sort after its issuer in a `SET OF`.
    let leaf = [&[0x30, 0x83, 0], &read_key_file("p256.crt")[2..]].concat();
    let expected = [&leaf[..], &read_key_file("p384.crt")].concat();
    let key = load_pair(&read_key_file("p256.pk8"), &expected, "").unwrap();
    assert_eq!(key.certificate().der(), leaf);
    let block = read_entry(&sign_and_verify(&key, 21), "META-INF/CERT.EC");
    assert!(memchr::memmem::find(&block, &expected).is_some());
}

#[test]
fn reads_certificate_chain_from_pkcs12_and_pkcs7() {
    let from_store = load_key(&select_store("openssl-chain.p12", "secret", None)).unwrap();
    let from_bundle = load_pair(&read_key_file("p256.pk8"), &read_key_file("chain.p7b"), "").unwrap();
    for key in [from_store, from_bundle] {
        let expected = [key.certificate().der(), &read_key_file("p384.crt")].concat();
        assert_eq!(key.certificate().subject(), "CN=leaf");
        assert!(
            memchr::memmem::find(&read_entry(&sign_and_verify(&key, 21), "META-INF/CERT.EC"), &expected)
                .is_some()
        );
    }
}

#[test]
fn v1_signature_requires_certificate_that_allows_signing() {
    let key =
        SigningKey::from_der(&read_key_file("p256.pk8"), &[read_key_file("p256-no-signing.crt")]).unwrap();
    let sign = |min_sdk| {
        open_apk(TestApk { min_sdk, ..TestApk::default() }.build()).write(
            &Changes::new(),
            Signing::Key(&key),
            Vec::new(),
        )
    };
    assert_error_contains(sign(23), "key usage");
    assert_eq!(sign(24).unwrap().schemes.len(), 2);
}

#[test]
fn ec_key_requires_min_sdk_18() {
    let key = load_fixture_key("p256");
    let build_app = |min_sdk, split| open_apk(TestApk { min_sdk, split, ..TestApk::default() }.build());
    assert_error_contains(
        build_app(17, None).write(&Changes::new(), Signing::Key(&key), Vec::new()),
        "needs minSdk 18",
    );
    for apk in [build_app(18, None), build_app(1, Some("config.fr"))] {
        assert!(rewrite_apk(&apk, &Changes::new(), Signing::Key(&key)).0.entry("META-INF/CERT.EC").is_some());
    }
}

#[test]
fn loads_debug_key_of_version_0_1_0() {
    let key = SigningKey::load_debug_key(&resolve_fixture("keys/debug-0.1.0.pem"), Path::new("")).unwrap();
    assert_eq!(
        key.certificate().sha256(),
        "5016e4a3898c0e3b125f06e88f06a562ce0c0bf3741c0a7baeb06daf106f8c77"
    );
    sign_and_verify(&key, 14);
}

#[test]
fn debug_key_falls_back_to_sdk_keystore_and_then_to_new_key() {
    let directory = TempDir::new().unwrap();
    let (key_path, sdk_keystore) =
        (directory.path().join("config/debug.pem"), resolve_fixture("keys/debug.keystore"));
    assert_eq!(
        SigningKey::load_debug_key(&key_path, &sdk_keystore).unwrap().certificate().subject(),
        "CN=p256"
    );
    assert!(!key_path.exists());

    let load_debug_key = || SigningKey::load_debug_key(&key_path, Path::new("")).unwrap();
    let keys = std::thread::scope(|scope| {
        [(); 2].map(|()| scope.spawn(load_debug_key)).map(|run| run.join().unwrap())
    });
    assert_eq!(keys[0].certificate(), keys[1].certificate());
    let created = KeyOrigin::Debug { path: key_path.clone(), created: true };
    assert_eq!(keys.iter().filter(|key| *key.origin() == created).count(), 1);
    assert_eq!(fs::read_dir(key_path.parent().unwrap()).unwrap().count(), 1);
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&key_path.metadata().unwrap()) & 0o777, 0o600);
    assert_eq!(
        SigningKey::load_debug_key(&key_path, &sdk_keystore).unwrap().certificate(),
        keys[0].certificate()
    );
}
