//! One module per subcommand, with its arguments and its output format.

mod assemble;
mod build;
mod completions;
mod decode;
mod diff;
mod disassemble;
mod dump;
mod extract;
mod find;
mod graph;
mod info;
mod list;
mod man;
mod manifest;
mod merge;
mod patch;
mod rename;
mod repair;
mod show;
mod sign;
mod strip;
mod verify;

use dexsmith::Result;

use crate::{Console, ExitStatus};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    Patch(patch::Args),
    Disassemble(disassemble::Args),
    Assemble(assemble::Args),
    Decode(decode::Args),
    Build(build::Args),
    Show(show::Args),
    List(list::Args),
    Info(info::Args),
    Verify(verify::Args),
    Dump(dump::Args),
    Repair(repair::Args),
    Find(find::Args),
    Diff(diff::Args),
    Graph(graph::Args),
    Merge(merge::Args),
    Extract(extract::Args),
    Rename(rename::Args),
    Strip(strip::Args),
    Sign(sign::Args),
    Manifest(manifest::Args),
    Completions(completions::Args),
    Man(man::Args),
    #[command(hide = true, aliases = ["de", "x"])]
    Deodex(list::IgnoredArgs),
}

impl Command {
    pub fn run(self, console: &Console) -> Result<ExitStatus> {
        match self {
            Self::Disassemble(args) => args.run(console),
            Self::Decode(args) => args.run(console),
            Self::Build(args) => args.run(console),
            Self::Show(args) => args.run(console),
            Self::List(args) => args.run(console),
            Self::Deodex(_) => Err(crate::tool::create_odex_only_error("deodex")),
            Self::Patch(args) => args.run(console),
            Self::Assemble(args) => args.run(console),
            Self::Info(args) => args.run(console),
            Self::Verify(args) => args.run(console),
            Self::Dump(args) => args.run(console),
            Self::Repair(args) => args.run(console),
            Self::Find(args) => args.run(console),
            Self::Diff(args) => args.run(console),
            Self::Graph(args) => args.run(console),
            Self::Merge(args) => args.run(console),
            Self::Extract(args) => args.run(console),
            Self::Rename(args) => args.run(console),
            Self::Strip(args) => args.run(console),
            Self::Sign(args) => args.run(console),
            Self::Manifest(args) => args.run(console),
            Self::Completions(args) => args.run(console),
            Self::Man(args) => args.run(console),
        }
    }
}
