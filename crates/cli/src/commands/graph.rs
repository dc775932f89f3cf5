use std::path::PathBuf;

use dexsmith::graph::ControlFlowGraph;
use dexsmith::{Error, Result, Selector};
use dexsmith_fs::write_file;

use crate::{Console, ExitStatus};

/// Draw a method's control-flow graph
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The app or DEX
    input: PathBuf,
    /// The method, such as com.example.Gate.isOpen or 'Lcom/example/Gate;->isOpen()Z'
    method: Selector,
    /// Output file, ending in .svg or .dot [default: standard output, as DOT or with --json as JSON]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Args {
    pub fn run(self, console: &Console) -> Result<ExitStatus> {
        let graph = console.with_app(&self.input, |app| app.graph(&self.method))?;
        if let Some(path) = &self.output {
            let render = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
                Some("svg") => ControlFlowGraph::to_svg,
                Some("dot" | "gv") => ControlFlowGraph::to_dot,
                _ => {
                    let error =
                        Error::invalid_operation("cannot infer the output format from the file extension")
                            .in_file(path.display());
                    return Err(error.with_help("use the extension .svg or .dot"));
                }
            };
            write_file(path, render(&graph).as_bytes())?;
        }
        if console.is_json || self.output.is_none() {
            console.print_result(&graph, |out| out.write_all(graph.to_dot().as_bytes()))?;
        }
        Ok(ExitStatus::Success)
    }
}
