use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;

use dexsmith::{ListKind, Result};
use dexsmith_base::escape_control_chars;

use crate::console::write_json_line;
use crate::style::ApiArg;
use crate::tool::create_odex_only_error;
use crate::{Console, ExitStatus};

/// List classes, methods, fields, strings, types, DEX files, resources or files
#[derive(Debug, clap::Args)]
#[command(visible_alias = "l")]
pub struct Args {
    #[command(subcommand)]
    command: ListCommand,
}

#[derive(Debug, clap::Subcommand)]
enum ListCommand {
    /// The classes that the input defines
    #[command(visible_alias = "c", alias = "class")]
    Classes(ListArgs),
    /// Every method reference
    #[command(visible_alias = "m", alias = "method")]
    Methods(ListArgs),
    /// Every field reference
    #[command(visible_alias = "f", alias = "field")]
    Fields(ListArgs),
    /// Every string, as a smali literal
    #[command(visible_alias = "s", aliases = ["string", "str"])]
    Strings(ListArgs),
    /// Every type reference
    #[command(visible_alias = "t", alias = "type")]
    Types(ListArgs),
    /// The DEX files that Android loads from the input
    #[command(visible_alias = "d")]
    Dex(ListArgs),
    /// The ID and the name of every resource
    #[command(visible_alias = "r", alias = "resource")]
    Resources(InputArg),
    /// Every entry of the archive, or of each split
    #[command(alias = "file")]
    Files(InputArg),
    #[command(hide = true, aliases = ["deps", "dep"])]
    Dependencies(IgnoredArgs),
    #[command(hide = true, aliases = ["fieldoffset", "fo"])]
    Fieldoffsets(IgnoredArgs),
    #[command(hide = true, aliases = ["vtable", "v"])]
    Vtables(IgnoredArgs),
}

#[derive(Debug, clap::Args)]
struct ListArgs {
    /// The app or DEX
    input: PathBuf,
    /// List only the items that the input defines
    #[arg(long)]
    defined: bool,
    #[command(flatten)]
    api: ApiArg,
}

#[derive(Debug, clap::Args)]
struct InputArg {
    /// The app
    input: PathBuf,
}

/// The arguments of an unsupported command, which are accepted so that its error can be reported.
#[derive(Debug, clap::Args)]
pub struct IgnoredArgs {
    #[arg(allow_hyphen_values = true, hide = true)]
    arguments: Vec<OsString>,
}

impl Args {
    pub fn run(self, console: &Console) -> Result<ExitStatus> {
        match self.command {
            ListCommand::Classes(input) => input.list(ListKind::Classes, console),
            ListCommand::Methods(input) => input.list(ListKind::Methods, console),
            ListCommand::Fields(input) => input.list(ListKind::Fields, console),
            ListCommand::Strings(input) => input.list(ListKind::Strings, console),
            ListCommand::Types(input) => input.list(ListKind::Types, console),
            ListCommand::Dex(input) => input.list_dex(console),
            ListCommand::Resources(InputArg { input }) => {
                let resources = console.with_app(&input, |app| app.list_resources())?;
                print_lines(&resources, console, |resource| {
                    format!("{:#010x} {}", resource.id, resource.reference)
                })
            }
            ListCommand::Files(InputArg { input }) => {
                print_lines(&console.with_app(&input, |app| app.list_files())?, console, |file| {
                    file.name.clone()
                })
            }
            ListCommand::Dependencies(_) => Err(create_odex_only_error("list dependencies")),
            ListCommand::Fieldoffsets(_) => Err(create_odex_only_error("list fieldoffsets")),
            ListCommand::Vtables(_) => Err(create_odex_only_error("list vtables")),
        }?;
        Ok(ExitStatus::Success)
    }
}

impl ListArgs {
    fn list(&self, kind: ListKind, console: &Console) -> Result<()> {
        console.with_dex_input(&self.input, |app| {
            console.write_stdout(|out| {
                app.list(kind, self.defined, |entry| match console.is_json {
                    true => Ok(write_json_line(&mut *out, &entry)?),
                    false => Ok(out.write_all(entry.text).and_then(|()| out.write_all(b"\n"))?),
                })
            })
        })
    }

    fn list_dex(&self, console: &Console) -> Result<()> {
        let mut names = console.with_app(&self.input, |app| app.list_dex())?;
        if !console.is_json {
            // Use baksmali's lexicographic order, in which classes10.dex precedes classes2.dex.
            names.sort();
        }
        console.write_stdout(|out| {
            Ok(names.iter().try_for_each(|name| match console.is_json {
                true => write_json_line(&mut *out, &serde_json::json!({ "dex": name })),
                false => writeln!(out, "{}", escape_control_chars(name)),
            })?)
        })
    }
}

/// Prints each of `items` as a line of JSON, or as the escaped result of `format_item`.
fn print_lines<T: serde::Serialize>(
    items: &[T],
    console: &Console,
    format_item: impl Fn(&T) -> String,
) -> Result<()> {
    console.write_stdout(|out| {
        Ok(items.iter().try_for_each(|item| match console.is_json {
            true => write_json_line(&mut *out, item),
            false => writeln!(out, "{}", escape_control_chars(format_item(item))),
        })?)
    })
}
