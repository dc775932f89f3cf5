//! The conformance checks, grouped by feature.

mod agreement;
mod apk;
mod behavior;
mod merge;
mod mutations;
mod overlay;
mod patch;
mod resources;
mod rewrite;
mod search;
mod signatures;
mod signing;
mod text;
mod tree;
mod verify;

use super::Check;

/// Each check with its name for `--only`, in execution order.
pub const CHECKS: &[(&str, Check)] = &[
    ("disassemble", text::build_disassemble_cases),
    ("flags", text::build_flag_cases),
    ("list", text::build_list_cases),
    ("assemble", text::build_assemble_cases),
    ("grammar", text::build_grammar_cases),
    ("links", text::build_symlink_cases),
    ("patch", patch::build_renumbering_cases),
    ("probe", patch::build_probe_cases),
    ("behavior", behavior::build_behavior_cases),
    ("apk", apk::build_edit_cases),
    ("spill", apk::build_spill_cases),
    ("signing", signing::build_signing_cases),
    ("signatures", signatures::build_signature_cases),
    ("verify", verify::build_verify_cases),
    ("mutations", mutations::build_mutation_cases),
    ("agreement", agreement::build_agreement_cases),
    ("dump", verify::build_dump_cases),
    ("find", search::build_find_cases),
    ("diff", search::build_diff_cases),
    ("rewrite", rewrite::build_rewrite_cases),
    ("overlay", overlay::build_overlay_cases),
    ("merge", merge::build_merge_cases),
    ("resources", resources::build_reading_cases),
    ("tree", tree::build_tree_cases),
];
