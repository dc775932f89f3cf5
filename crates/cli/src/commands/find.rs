use std::io::{self, Write};
use std::path::{Path, PathBuf};

use dexsmith::find::{Filter, Match, MatchDetail, MatchKind, Number, Pattern, Query};
use dexsmith::resources::ResourceSelector;
use dexsmith::{Classpath, ErrorKind, Result, Selector};
use dexsmith_base::escape_control_chars;
use serde::Serialize;

use crate::classpath::ClasspathArg;
use crate::console::write_json_line;
use crate::{Console, ExitStatus};

/// Find code by the strings, numbers, members and resources that it uses
///
/// Each filter may be repeated. With several filters, a method must match all of them.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Apps or DEX files, each searched as a separate program
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    filters: Filters,
    /// Print only the name of each matching method
    #[arg(short, long)]
    list: bool,
    /// Ignore case in --string, --regex and --text
    #[arg(short, long)]
    ignore_case: bool,
    /// Prefix each line with its input [default: with several inputs, unless -l is given]
    #[arg(short = 'H', long)]
    with_input: bool,
    #[command(flatten)]
    classpath: ClasspathArg,
}

#[derive(Debug, clap::Args)]
#[group(required = true, multiple = true)]
#[command(next_help_heading = "Filters")]
struct Filters {
    /// Loads a string that contains TEXT
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    string: Vec<String>,
    /// Loads a string that matches RE; start RE with (?i) to ignore case
    #[arg(long, value_name = "RE", allow_hyphen_values = true)]
    regex: Vec<Pattern>,
    /// Contains N as a literal, a switch key or array data: 42, -0x2a, 1.5
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    number: Vec<Number>,
    /// Calls a matching method, including through a class that inherits it
    #[arg(long, value_name = "SEL")]
    calls: Vec<Selector>,
    /// Reads a matching field
    #[arg(long, value_name = "SEL")]
    reads: Vec<Selector>,
    /// Writes a matching field
    #[arg(long, value_name = "SEL")]
    writes: Vec<Selector>,
    /// References a matching class or member in any way
    #[arg(long, value_name = "SEL")]
    uses: Vec<Selector>,
    /// Is in a class that extends or implements a matching class, directly or transitively
    #[arg(long, value_name = "SEL")]
    extends: Vec<Selector>,
    /// Shows TEXT: loads a string that contains it, or the ID of a resource, layout or view that does
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    text: Vec<String>,
    /// Loads the ID of a resource such as @id/ok, or of a resource, layout or view that uses it
    #[arg(long, value_name = "RES")]
    resource: Vec<ResourceSelector>,
}

impl Filters {
    fn to_query(&self) -> Query {
        let selectors = [
            (&self.calls, Filter::Calls as fn(_) -> _),
            (&self.reads, Filter::Reads),
            (&self.writes, Filter::Writes),
            (&self.uses, Filter::Uses),
            (&self.extends, Filter::Extends),
        ];
        (self.string.iter().map(|text| Filter::String(text.as_str().into())))
            .chain(self.regex.iter().cloned().map(Filter::Regex))
            .chain(self.number.iter().copied().map(Filter::Number))
            .chain(self.text.iter().map(|text| Filter::Text(Pattern::from_literal(text))))
            .chain(self.resource.iter().cloned().map(Filter::Resource))
            .chain(selectors.into_iter().flat_map(|(list, filter)| list.iter().cloned().map(filter)))
            .collect()
    }
}

/// One line of output.
#[derive(Serialize)]
struct OutputLine<'a> {
    input: &'a str,
    dex: &'a str,
    item: &'a str,
    kind: MatchKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    address: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resource: Option<&'a str>,
}

impl Args {
    /// Searches every input. An error in one input does not stop the others, but makes the command fail.
    pub fn run(self, console: &Console) -> Result<ExitStatus> {
        let (query, mut status, mut failure) = (self.filters.to_query(), ExitStatus::Negative, None);
        let classpath = self.classpath.open()?;
        let query = if self.ignore_case { query.ignore_case() } else { query };
        for input in &self.inputs {
            match self.search_input(input, &query, &classpath, console) {
                Ok(found) => status = if found { ExitStatus::Success } else { status },
                Err(error) if error.kind() == ErrorKind::Io(io::ErrorKind::BrokenPipe) => return Err(error),
                Err(error) => failure.replace(error).iter().for_each(|earlier| console.print_error(earlier)),
            }
        }
        failure.map_or(Ok(status), Err)
    }

    fn search_input(
        &self,
        input: &Path,
        query: &Query,
        classpath: &Classpath,
        console: &Console,
    ) -> Result<bool> {
        let (name, mut has_match) = (input.to_string_lossy(), false);
        let with_input = self.with_input || (self.inputs.len() > 1 && !self.list);
        let prefix = if with_input { format!("{}: ", escape_control_chars(&name)) } else { String::new() };
        let detail = if self.list { MatchDetail::Methods } else { MatchDetail::Hits };
        console.with_app(input, |app| {
            app.set_classpath(classpath.clone());
            console.write_stdout(|out| {
                app.find(query, detail, |dex, found| {
                    has_match = true;
                    Ok(to_output_lines(&name, dex, &found).try_for_each(|line| match console.is_json {
                        true => write_json_line(&mut *out, &line),
                        false => write_line(out, &prefix, &line),
                    })?)
                })
            })?;
            // With several inputs, most are expected not to define the selected items, so do not warn.
            if !has_match && self.inputs.len() == 1 {
                app.unknown_selectors(query)?
                    .into_iter()
                    .for_each(|error| console.warn(&error.into_warning()));
            }
            Ok(())
        })?;
        Ok(has_match)
    }
}

fn to_output_lines<'a>(
    input: &'a str,
    dex: &'a str,
    found: &'a Match,
) -> impl Iterator<Item = OutputLine<'a>> {
    let hits = found.hits.iter().map(Some).chain(found.hits.is_empty().then_some(None));
    hits.map(move |hit| OutputLine {
        input,
        dex,
        item: &found.item,
        kind: found.kind,
        address: hit.and_then(|hit| hit.address),
        text: hit.map(|hit| hit.text.as_str()),
        resource: hit.and_then(|hit| hit.resource.as_deref()),
    })
}

fn write_line(out: &mut impl Write, prefix: &str, line: &OutputLine<'_>) -> io::Result<()> {
    write!(out, "{prefix}{}", line.item)?;
    match (line.text, line.address, line.kind) {
        (None, ..) => Ok(()),
        (Some(text), Some(address), _) => write!(out, "+{address:#x}: {text}"),
        (Some(text), None, MatchKind::Annotation) => write!(out, ": annotation {text}"),
        (Some(text), None, MatchKind::Resource | MatchKind::Xml) => write!(out, ": {text}"),
        (Some(text), None, _) => write!(out, ": value {text}"),
    }?;
    line.resource.iter().try_for_each(|resource| write!(out, "    # {resource}"))?;
    writeln!(out)
}
