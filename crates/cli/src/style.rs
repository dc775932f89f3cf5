//! baksmali's options for formatting smali.

use std::path::Path;
use std::sync::Arc;

use clap::ArgAction;
use clap::builder::BoolishValueParser;
use dexsmith::smali::print::{Options, ResourceNames};
use dexsmith::{Error, Result, SmaliOptions};

use crate::classpath::ClasspathArgs;
use crate::tool::create_odex_only_error;

/// The `--api` option, which every baksmali command accepts.
#[derive(Debug, clap::Args)]
pub struct ApiArg {
    /// Ignored: the opcodes of an app's DEX are the same at every API level
    #[arg(short, long, value_name = "LEVEL", allow_negative_numbers = true, hide_short_help = true)]
    api: Option<i32>,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Smali formatting, as in baksmali")]
pub struct SmaliArgs {
    /// Write .locals instead of .registers
    #[arg(short = 'l', long)]
    use_locals: bool,
    /// Number labels sequentially instead of by address
    #[arg(long, visible_alias = "sl", alias = "seq")]
    sequential_labels: bool,
    /// Write each instruction's address in a comment above it
    #[arg(long, visible_alias = "offsets", alias = "off")]
    code_offsets: bool,
    /// Omit the class name in references to the current class's members
    #[arg(long, visible_alias = "ir", alias = "implicit")]
    implicit_references: bool,
    /// Write line numbers, and the names of parameters and locals
    #[arg(long, visible_alias = "di", value_name = "BOOL", default_value = "true")]
    #[arg(action = ArgAction::Set, value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    debug_info: bool,
    /// Add a comment that describes each call to a synthetic access$ method
    #[arg(long, visible_alias = "ac", value_name = "BOOL", default_value = "true")]
    #[arg(action = ArgAction::Set, value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    accessor_comments: bool,
    /// Name parameter registers p0, p1 and so on
    #[arg(long, visible_alias = "pr", alias = "preg", value_name = "BOOL", default_value = "true")]
    #[arg(action = ArgAction::Set, value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    parameter_registers: bool,
    /// Annotate resource IDs from a public.xml as PREFIX.TYPE.NAME; may be repeated
    #[arg(long, visible_alias = "rr", num_args = 2, value_names = ["PREFIX", "XML"])]
    resolve_resources: Vec<std::ffi::OsString>,
    /// Show register types: a comma-separated list of ARGS, DEST, MERGE, FULLMERGE, ALLPRE, ALLPOST and ALL
    #[arg(short, long, value_name = "KINDS")]
    register_info: Vec<String>,
    #[command(flatten)]
    classpath: ClasspathArgs,
    #[command(flatten)]
    api: ApiArg,
    #[arg(long, hide = true)]
    allow_odex_opcodes: bool,
    #[arg(long, aliases = ["norm", "nvm"], hide = true)]
    normalize_virtual_methods: bool,
}

impl SmaliArgs {
    pub fn to_smali_options(&self) -> Result<SmaliOptions> {
        if self.allow_odex_opcodes {
            return Err(create_odex_only_error("--allow-odex-opcodes"));
        }
        if self.normalize_virtual_methods {
            return Err(Error::invalid_operation("`--normalize-virtual-methods` is not supported")
                .with_help("it makes code match deodexed code; to compare two apps, use `dexsmith diff`"));
        }
        let print = Options::default()
            .with_use_locals(self.use_locals)
            .with_sequential_labels(self.sequential_labels)
            .with_code_offsets(self.code_offsets)
            .with_implicit_references(self.implicit_references)
            .with_debug_info(self.debug_info)
            .with_accessor_comments(self.accessor_comments)
            .with_parameter_registers(self.parameter_registers)
            .with_resources(self.load_resource_names()?.map(Arc::new));
        if self.register_info.is_empty() {
            return Ok(SmaliOptions::default().with_print(print));
        }
        Ok(SmaliOptions::default()
            .with_print(print)
            .with_registers(self.register_info.join(",").parse()?)
            .with_classpath(self.classpath.open()?))
    }

    fn load_resource_names(&self) -> Result<Option<ResourceNames>> {
        let mut names = None;
        for [prefix, path] in self.resolve_resources.as_chunks().0 {
            let path = Path::new(path);
            let xml = std::fs::read_to_string(path).map_err(|error| Error::io(path, error))?;
            let added = names
                .get_or_insert_with(ResourceNames::default)
                .add_public_xml(&prefix.to_string_lossy(), &xml);
            added.map_err(|error| error.in_file(path.display()))?;
        }
        Ok(names)
    }
}
