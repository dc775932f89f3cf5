//! Extension points: adding comments to a method's text, and mapping its lines to code addresses.

use dexsmith_dex::Method;

use super::RegisterNames;
use super::text::TextBuffer;

/// Adds comments around instructions, such as register types. It is not called for payloads.
pub trait Annotator {
    /// Called before the code of `method`. The comments precede all of its instructions.
    fn start(&mut self, method: &Method, registers: RegisterNames, comments: &mut Comments<'_>);

    /// Called before the instruction at `address` is written.
    fn write_before(&mut self, address: u32, comments: &mut Comments<'_>);

    /// Called after the instruction at `address` is written.
    fn write_after(&mut self, address: u32, comments: &mut Comments<'_>);
}

/// The output that an [`Annotator`] writes to.
pub struct Comments<'a>(pub(super) &'a mut Vec<u8>);

impl Comments<'_> {
    /// Writes each line of `text`, which is UTF-8, directly after an indented `#`.
    pub fn write(&mut self, mut text: &[u8]) {
        while let Some(end) = memchr::memchr2(b'\n', b'\r', text) {
            self.0.append_text("    #").append_text(&text[..end]).append_text("\n");
            text = &text[end + 1..];
        }
        self.0.append_text("    #").append_text(text).append_text("\n");
    }
}

/// One line of a method's text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Line {
    /// The kind of content.
    pub kind: LineKind,
    /// The code address; `None` for a declaration. A try block's end label and catch directives have the
    /// address of the last instruction that it covers.
    pub address: Option<u32>,
    /// The text, with indentation and without the line break.
    pub text: String,
}

/// The kind of content of a [`Line`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LineKind {
    /// The method header, register count, parameters or annotations, or `.end method`.
    Declaration,
    /// A debug directive such as `.line` or `.local`.
    Debug,
    /// A label before an instruction.
    Label,
    /// An instruction, or raw code units.
    Instruction,
    /// A line of a switch payload or of array data.
    Payload,
    /// The end label of a try block, or one of its catch directives.
    Catch,
    /// A line that contains only a comment.
    Comment,
    /// An empty line.
    Blank,
}

/// Consecutive lines with the same kind and address, from text offset `start` up to the next run.
pub(super) struct LineRun {
    pub start: usize,
    pub kind: LineKind,
    pub address: u32,
}

pub(super) fn split_lines(text: &[u8], runs: &[LineRun]) -> Vec<Line> {
    let mut start = 0;
    let lines = memchr::memchr_iter(b'\n', text).map(|end| {
        let run = runs[..runs.partition_point(|run| run.start <= start)].last();
        let run = run.filter(|run| run.kind != LineKind::Declaration);
        let line = &text[std::mem::replace(&mut start, end + 1)..end];
        let kind = match line.trim_ascii_start() {
            [] => LineKind::Blank,
            [b'#', ..] => LineKind::Comment,
            _ => run.map_or(LineKind::Declaration, |run| run.kind),
        };
        Line { kind, address: run.map(|run| run.address), text: String::from_utf8_lossy(line).into() }
    });
    lines.collect()
}
