//! Errors in the command line.

use std::ffi::OsString;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Command, CommandFactory, Parser};
use dexsmith::{DiagnosticCode, Error};

use crate::Cli;

/// Returns true if `args` has the `--json` flag. For a command line that cannot be parsed.
pub fn has_json_flag(args: &[OsString]) -> bool {
    args.iter().skip(1).take_while(|arg| *arg != "--").any(|arg| arg == "--json")
}

/// Rebuilds the `usage` error for display.
///
/// Control characters are escaped, because it quotes `args`, which a glob can fill with arbitrary file names.
pub fn sanitize_usage_error(usage: &clap::Error, args: &[OsString]) -> clap::Error {
    let escaped = args.iter().map(|arg| dexsmith_base::escape_control_chars(arg.display()));
    let mut usage = Cli::try_parse_from(escaped).err().unwrap_or_else(|| clap::Error::new(usage.kind()));
    remove_hidden_suggestions(&mut usage, args);
    usage
}

/// Hidden subcommands and flags exist for compatibility, and are rejected or ignored, but clap suggests them.
/// Also replaces each suggested alias with its subcommand's name.
fn remove_hidden_suggestions(usage: &mut clap::Error, args: &[OsString]) {
    let root = Cli::command();
    let command =
        args.iter().skip(1).fold(&root, |parent, arg| parent.find_subcommand(arg).unwrap_or(parent));
    if let Some(ContextValue::Strings(suggested)) = usage.remove(ContextKind::SuggestedSubcommand) {
        let is_suggested = |subcommand: &&Command| {
            let mut names = subcommand.get_all_aliases().chain([subcommand.get_name()]);
            !subcommand.is_hide_set() && names.any(|name| suggested.iter().any(|other| other == name))
        };
        let subcommands = command.get_subcommands().filter(is_suggested);
        let names = Vec::from_iter(subcommands.map(|subcommand| subcommand.get_name().to_owned()));
        if !names.is_empty() {
            usage.insert(ContextKind::SuggestedSubcommand, ContextValue::Strings(names));
        }
    }
    if let Some(ContextValue::String(flag)) = usage.get(ContextKind::SuggestedArg)
        && is_hidden_flag(command, flag.trim_start_matches('-'))
    {
        usage.remove(ContextKind::SuggestedArg);
        // The usage line includes the suggested flag.
        usage.remove(ContextKind::Usage);
    }
}

fn is_hidden_flag(command: &Command, name: &str) -> bool {
    let mut hidden = command.get_arguments().filter(|arg| arg.is_hide_set());
    hidden
        .any(|arg| arg.get_long() == Some(name) || arg.get_all_aliases().unwrap_or_default().contains(&name))
}

/// Converts `usage` to an [`Error`]: its first paragraph is the message, and each later line is help.
pub fn convert_usage_error(usage: &clap::Error) -> Error {
    let text = usage.render().to_string();
    let (message, help) = match usage.kind() {
        ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
            ("a subcommand is required", "For more information, try '--help'.")
        }
        _ => text.split_once("\n\n").unwrap_or((&text, "")),
    };
    let message = Vec::from_iter(message.trim_start_matches("error: ").lines().map(str::trim)).join(" ");
    let error = Error::invalid_operation(message).with_code(DiagnosticCode::InvalidArguments);
    help.lines().fold(error, |error, line| error.with_help(line.trim().trim_start_matches("tip: ")))
}
