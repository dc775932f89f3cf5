//! The two JSON schemas of a diagnostic. The struct names select the record classes of the Python package.

use serde::{Serialize, Serializer};

use super::{Diagnostic, Item, Location};

#[derive(Serialize)]
#[serde(rename = "Report")]
struct SourceRecord<'a> {
    message: String,
    file: &'a Option<String>,
    line: usize,
    column: usize,
    help: Vec<&'a String>,
    code: &'static str,
}

#[derive(Serialize)]
#[serde(rename = "Report")]
struct BinaryRecord<'a> {
    message: &'a str,
    item: &'a Option<Item>,
    address: Option<u32>,
    help: Vec<&'a String>,
    code: &'static str,
}

#[derive(Serialize)]
#[serde(rename = "Finding")]
struct FindingRecord<'a> {
    file: &'a Option<String>,
    severity: &'static str,
    rule: &'static str,
    item: &'a Option<Item>,
    address: Option<u32>,
    offset: Option<usize>,
    message: &'a str,
    notes: &'a [String],
}

/// The schema of the diagnostics in errors and edit reports: `message`, `help` and `code`, with either `file`,
/// `line` and `column`, or `item` and `address`.
impl Serialize for Diagnostic {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Location { ref file, ref item, address, .. } = self.location;
        let (help, code) = (self.notes.iter().chain(&self.help).collect(), self.code.name());
        match self.start() {
            Some(start) => {
                let (message, line, column) = (self.snippet_title(), start.line, start.column);
                SourceRecord { message, file, line, column, help, code }.serialize(serializer)
            }
            None => BinaryRecord { message: self.message(), item, address, help, code }.serialize(serializer),
        }
    }
}

impl Diagnostic {
    /// Returns a view that serializes with the schema of verification results: `file`, `severity`, `rule`,
    /// `item`, `address`, `offset`, `message` and `notes`.
    pub fn as_finding(&self) -> impl Serialize {
        let Location { ref file, ref item, address, offset, .. } = self.location;
        let (severity, rule, message) = (self.severity.name(), self.code.name(), self.message());
        FindingRecord { file, severity, rule, item, address, offset, message, notes: &self.notes }
    }
}

impl Serialize for Item {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::{Diagnostic, ItemRef, Rule, Source};

    #[test]
    fn schema_depends_on_the_location() {
        let class = ItemRef::Class("La;".into());
        let finding = Diagnostic::error(Rule::BadTry, "text").in_item(class).at_address(1).with_note("note");
        assert_eq!(
            json!(finding),
            json!({"message": "text", "item": "La;", "address": 1, "help": ["note"], "code": "bad-try"})
        );
        assert_eq!(
            json!(finding.clone().in_file("a.dex").as_finding()),
            json!({"file": "a.dex", "severity": "error", "rule": "bad-try", "item": "La;", "address": 1,
                "offset": null, "message": "text", "notes": ["note"]})
        );
        assert_eq!(
            json!(finding.at_span(&Source::new("a.smali", "\n nop"), (2..5).into())),
            json!({"message": "La;+0x1: text", "file": "a.smali", "line": 2, "column": 2, "help": ["note"],
                "code": "bad-try"})
        );
    }
}
