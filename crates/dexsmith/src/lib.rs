//! Reads, searches, verifies, patches and rebuilds Android's DEX bytecode and the APKs around it.
//!
//! Everything starts at [`App`], which represents a DEX file, an APK, a JAR or a set of split APKs.
//!
//! ```
//! # let directory = tempfile::tempdir()?;
//! # let (input, output) = (directory.path().join("classes.dex"), directory.path().join("patched.dex"));
//! # let smali = ".class public Lapp/Gate;\n.super Ljava/lang/Object;\n.method native isOpen()Z\n.end method";
//! # std::fs::write(&input, smali)?;
//! # dexsmith::App::assemble(&[&input], &Default::default())?.0.save(&input)?;
//! let mut app = dexsmith::App::open(&input)?;
//! let report = app.patch(
//!     ".patch method Lapp/Gate;->isOpen()Z
//!          .return true
//!      .end patch",
//! )?;
//! app.save(&output)?;
//! assert_eq!(report.changes[0].to_string(), "changed method Lapp/Gate;->isOpen()Z: returns true");
//! # Ok::<(), dexsmith::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Iterate over classes, members and instructions | [`App::program`], [`browse`] |
//! | Search, compare or draw code | [`find`], [`diff`], [`graph`] |
//! | Read smali, or write a tree of it | [`App::show`], [`App::disassemble`] |
//! | Read resources, XML and other files | [`App::show_resources`], [`App::show_xml`], [`App::list_files`] |
//! | Change code with smali | [`App::patch`], [`Patch`], [`App::assemble`], [`App::assemble_into`] |
//! | Edit an APK as a tree of source files | [`App::decode`], [`App::build`] |
//! | Change code with method calls | [`App::edit`], [`Editor`] |
//! | Rewrite a whole app | [`App::merge`], [`App::merge_splits`], [`App::extract`], [`App::rename`], [`App::strip`] |
//! | Change the manifest or other entries, and sign | [`App::edit_manifest`], [`App::change_package`], [`App::add_file`], [`App::save_with`] |
//! | Find what Android would reject | [`App::verify`], [`App::dump`], [`App::repair`] |
//!
//! The lower layers are separate crates, re-exported here:
//!
//! | Layer | Responsibility |
//! |---|---|
//! | [`smali`] | The smali parser and printer |
//! | [`verify`] | Android's rules, and register types |
//! | [`analysis`] | The class hierarchy, control-flow graphs, dataflow and class equivalence |
//! | [`apk`] | Archives, manifests, keys and signatures |
//! | [`dex`] | The format itself: [`DexFile`] reads it; [`Interner`] and [`build_dex`] add to its pools and write it |
//!
//! Work runs on [rayon](https://docs.rs/rayon)'s current pool, and its result never depends on the number of
//! threads. Malformed input gives an [`Error`] with its location.
//!
//! # Features
//!
//! | Feature | Default | Without it |
//! |---|---|---|
//! | `signing` | Yes | No key can be loaded: [`App::save`] writes APKs unsigned, [`App::info`] lists no signers, and there is no `App::verify_signatures` |
//! | `svg` | Yes | A graph has no `to_svg`; DOT and JSON remain |

mod app;
mod assemble;
pub mod browse;
mod check;
pub mod diff;
mod edit;
pub mod find;
pub mod graph;
mod inspect;
mod limits;
pub mod resources;
mod text;
mod tree;

pub use app::{App, InputFormat, SaveReport, Signature};
pub use browse::Program;
pub use dexsmith_base::{
    Diagnostic, DiagnosticCode, Error, ErrorKind, Item, ItemRef, Label, LineColumn, Location, MemberRef,
    Message, Result, Rule, Severity, SourceRange,
};
pub use dexsmith_dex::{DexFile, Interner, build_dex};
pub use dexsmith_edit::{
    Change, ChangeKind, ClassSpill, CodeEditor, Direction, EditOptions, EditReport, Editor, MergeReport,
    MissingReferences, OutputDex, RenameReport, SkipReason, SkippedRename, StaleReference, VerifyMode,
};
pub use dexsmith_search::Selector;
pub use dexsmith_smali::patch::{AccessEdit, Returned};
pub use edit::{Mapping, Patch, StripReport};
pub use inspect::{
    Checksum, Classpath, DexInfo, Info, PackageInfo, PoolInfo, RepairReport, SignerInfo, VerifyOptions,
    VerifyReport,
};
#[cfg(feature = "signing")]
pub use inspect::{SignatureOptions, SignatureReport};
pub use text::{
    DisassembleOptions, DisassembleReport, ListKind, PoolEntry, RegisterInfo, SmaliItem, SmaliOptions,
};
pub use tree::{BuildOptions, BuildReport, DecodeOptions, DecodeReport};
pub use {
    dexsmith_analysis as analysis, dexsmith_apk as apk, dexsmith_dex as dex, dexsmith_smali as smali,
    dexsmith_verify as verify,
};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/rust.md")]
struct ManualExamples;
