//! Prints the entries of a resource table as the elements of a values file.

use std::fmt::Write;

use super::escape::{Context, escape_string, write_xml_attribute, write_xml_text};
use super::xml::sanitize_name;
use super::{Syntax, ValueFormatter, is_ambiguous};
use crate::definition::{AttributeDefinition, Formats};
use crate::framework::FrameworkResource;
use crate::limits::MAX_SPAN_DEPTH;
use crate::table::{Bag, BagKind, Content, Entry, KEY_FIRST_QUANTITY, QUANTITIES};
use crate::value::{self, Value};
use crate::{ResourceSet, Result};

/// Formats `value`, which belongs to `entry`. A string is verbatim, without its styles.
pub fn print_value(resources: &ResourceSet, entry: &Entry, value: Value) -> Result<String> {
    let formatter = ValueFormatter { resources, strings: entry.strings(), syntax: Syntax::Readable };
    let text = match value.as_string_index() {
        Some(index) => formatter.decode_string(index)?.into_owned(),
        None => formatter.format_non_string(value, 0),
    };
    resources.budget().charge_if_large(text.len()).map(|()| text)
}

/// Formats `entry` as an element of a values file, such as `<string name="ok">OK</string>`. The children of a bag
/// are on their own lines.
pub fn print_entry(resources: &ResourceSet, entry: &Entry) -> Result<String> {
    let formatter = ValueFormatter { resources, strings: entry.strings(), syntax: Syntax::Source };
    let mut printer = Printer { formatter, out: String::new() };
    // A resource with an entry lacks a name only if the budget is exhausted.
    let Some(name) = resources.find_source_name(entry.id) else {
        return resources.budget().check().map(|()| String::new());
    };
    match entry.content {
        Content::Value(value) => printer.write_item(&name.type_name, &name.name, value)?,
        Content::Bag(bag) => printer.write_bag(entry, &name.type_name, &name.name, bag)?,
    }
    resources.budget().charge_if_large(printer.out.len()).map(|()| printer.out)
}

/// Formats the definition of a framework attribute as an `<attr>` element. Returns `None` for another type.
pub fn print_framework_attribute(resource: &FrameworkResource) -> Option<String> {
    let mut out = format!("<attr name=\"{}\"", resource.name);
    write_definition(&mut out, &resource.parse_definition()?);
    Some(out)
}

struct Printer<'a> {
    formatter: ValueFormatter<'a>,
    out: String,
}

impl Printer<'_> {
    /// Writes a start tag without its closing bracket.
    fn write_start(&mut self, tag: &str, attributes: &[(&str, Option<&str>)]) {
        self.out.extend(["<", tag]);
        for (name, value) in attributes.iter().filter_map(|&(name, value)| Some((name, value?))) {
            self.out.extend([" ", name, "=\""]);
            write_xml_attribute(&mut self.out, value);
            self.out.push('"');
        }
    }

    fn write_item(&mut self, type_name: &str, name: &str, value: Value) -> Result<()> {
        if type_name == "id" && value.as_reference().is_none() {
            self.write_start("id", &[("name", Some(name))]);
            self.out.push_str(" />");
            return Ok(());
        }
        let Some(formats) =
            Formats::for_resource_type(type_name).filter(|formats| formats.accepts(value.kind))
        else {
            let formats = Formats::from_value_type(value.kind);
            let format = (formats != Formats::REFERENCE).then(|| formats.to_string());
            self.write_start(
                "item",
                &[("type", Some(type_name)), ("name", Some(name)), ("format", format.as_deref())],
            );
            return self.write_content("item", value, 0, formats);
        };
        let string = value.as_string_index().map(|index| self.formatter.decode_string(index)).transpose()?;
        let formatted = string.is_some_and(|text| has_unordered_arguments(&text)).then_some("false");
        self.write_start(type_name, &[("name", Some(name)), ("formatted", formatted)]);
        self.write_content(type_name, value, 0, formats)
    }

    /// Closes a start tag, and writes `value` and the end tag. The value is parsed as one of `formats`, unless
    /// `attribute_id` has a definition.
    fn write_content(&mut self, tag: &str, value: Value, attribute_id: u32, formats: Formats) -> Result<()> {
        self.out.push('>');
        match value.as_string_index() {
            Some(index) => {
                let definition = self.formatter.resources.find_attribute(attribute_id);
                self.write_string(index, &definition.unwrap_or(AttributeDefinition::new(formats)))?;
            }
            None => write_xml_text(&mut self.out, &self.formatter.format_non_string(value, attribute_id)),
        }
        self.out.extend(["</", tag, ">"]);
        Ok(())
    }

    fn write_string(&mut self, index: u32, definition: &AttributeDefinition) -> Result<()> {
        let text = self.formatter.decode_string(index)?;
        let mut spans = self.formatter.strings.get_spans(index).peekable();
        if spans.peek().is_none() {
            let is_ambiguous = is_ambiguous(&text, definition);
            let has_outer_space = text.starts_with(' ') || text.ends_with(' ');
            self.write_segment(&text, is_ambiguous, has_outer_space || is_ambiguous && text.is_empty());
            return Ok(());
        }
        let units: Vec<_> = text.encode_utf16().collect();
        // The end offset and the tag of each open span. A span that overlaps the end of another is cut there.
        let (mut open_spans, mut offset) = (Vec::<(usize, String)>::new(), 0);
        loop {
            let limit = open_spans.last().map_or(usize::MAX, |(end, _)| *end);
            let span = spans.next_if(|span| span.range.start < limit && open_spans.len() < MAX_SPAN_DEPTH);
            let next = span.as_ref().map_or(limit, |span| span.range.start).clamp(offset, units.len());
            self.write_segment(&String::from_utf16_lossy(&units[offset..next]), false, false);
            offset = next;
            if let Some(span) = span {
                let tag = self.write_span_start(span.name)?;
                open_spans.push((span.range.end.min(limit), tag));
            } else if let Some((_, tag)) = open_spans.pop() {
                self.out.extend(["</", &tag, ">"]);
            } else {
                return Ok(());
            }
        }
    }

    /// Writes the start tag of a span, whose string has the form `font;color=red`. Returns the tag's name.
    fn write_span_start(&mut self, name_index: u32) -> Result<String> {
        let (text, start) = (self.formatter.decode_string(name_index)?, self.out.len());
        let mut parts = text.split(';');
        let tag = sanitize_name(parts.next().unwrap_or_default());
        let (mut attributes, mut names) = (Vec::<(String, String)>::new(), foldhash::HashSet::default());
        for part in parts {
            match (part.split_once('='), attributes.last_mut()) {
                (Some((name, value)), _) if sanitize_name(name) == name && names.insert(name) => {
                    attributes.push((name.into(), value.into()))
                }
                (_, Some((_, value))) => value.extend([";", part]),
                (_, None) => {}
            }
        }
        self.write_start(
            &tag,
            &Vec::from_iter(attributes.iter().map(|(name, value)| (&**name, Some(&**value)))),
        );
        self.out.push('>');
        self.formatter.resources.budget().charge(self.out.len() - start).map(|()| tag)
    }

    /// Writes text that has no span boundary. Quotes keep aapt2 from collapsing or trimming its spaces.
    fn write_segment(&mut self, text: &str, is_ambiguous: bool, needs_quotes: bool) {
        let quote = if needs_quotes || text.contains("  ") { "\"" } else { "" };
        self.out.push_str(quote);
        write_xml_text(&mut self.out, &escape_string(text, Context::ValuesFile, is_ambiguous));
        self.out.push_str(quote);
    }

    fn write_bag(&mut self, entry: &Entry, type_name: &str, name: &str, bag: Bag) -> Result<()> {
        let (kind, resources) = (entry.classify_bag(bag), self.formatter.resources);
        resources.budget().charge_if_large(bag.size())?;
        let has_only = |formats: Formats| {
            bag.items().all(|(_, value)| formats.accepts(value.kind))
                && bag.items().any(|(_, value)| Formats::from_value_type(value.kind) == formats)
        };
        let (tag, natural_type, formats) = match kind {
            BagKind::Attribute => ("attr", "attr", Formats::ANY),
            BagKind::Array if has_only(Formats::STRING) => ("string-array", "array", Formats::STRING),
            BagKind::Array if has_only(Formats::INTEGER) => ("integer-array", "array", Formats::INTEGER),
            BagKind::Array => ("array", "array", Formats::ANY),
            BagKind::Plurals => ("plurals", "plurals", Formats::STRING),
            BagKind::Style => ("style", "style", Formats::ANY),
        };
        // An empty parent keeps aapt2 from deriving one from a name with a dot.
        let parent = (kind == BagKind::Style).then(|| match bag.parent {
            0 => String::new(),
            parent => format!("@{}", self.formatter.format_id(parent)),
        });
        let renamed_type = (type_name != natural_type).then_some(type_name);
        self.write_start(tag, &[("type", renamed_type), ("name", Some(name)), ("parent", parent.as_deref())]);
        if kind == BagKind::Attribute {
            write_definition(
                &mut self.out,
                &resources.find_attribute(entry.id).unwrap_or(AttributeDefinition::new(formats)),
            );
            return resources.budget().check();
        }
        self.out.push_str(if bag.size() == 0 { " />" } else { ">" });
        for (key, value) in bag.items() {
            let start = self.out.len();
            let attribute_name = (kind == BagKind::Style).then(|| self.format_attribute_name(key));
            let quantity =
                QUANTITIES.get(key.wrapping_sub(KEY_FIRST_QUANTITY) as usize).unwrap_or(&QUANTITIES[0]);
            let quantity = (kind == BagKind::Plurals).then_some(*quantity);
            self.out.push_str("\n    ");
            self.write_start("item", &[("name", attribute_name.as_deref()), ("quantity", quantity)]);
            self.write_content("item", value, if kind == BagKind::Style { key } else { 0 }, formats)?;
            resources.budget().charge_if_large(self.out.len() - start)?;
        }
        if bag.size() > 0 {
            self.out.extend(["\n</", tag, ">"]);
        }
        Ok(())
    }

    /// Formats the key of a style's item, such as `android:textColor`.
    fn format_attribute_name(&self, id: u32) -> String {
        match self.formatter.resources.find_source_name(id) {
            Some(name) if name.type_name != "attr" => name.to_string(),
            Some(name) => name.package.map_or_else(
                || name.name.to_string(),
                |package| format!("{}{package}:{}", if name.is_private { "*" } else { "" }, name.name),
            ),
            None => format!("{id:#010x}"),
        }
    }
}

/// Writes the rest of an `<attr>` element, after its name.
fn write_definition(out: &mut String, definition: &AttributeDefinition) {
    // The children imply the format `enum` or `flags`.
    let implied = if definition.symbols.is_empty() { 0 } else { Formats::ENUM.0 | Formats::FLAGS.0 };
    let formats = Formats(definition.formats.0 & !implied);
    if formats.0 != 0 && definition.formats != Formats::ANY {
        _ = write!(out, " format=\"{formats}\"");
    }
    for (name, bound) in [("min", definition.min), ("max", definition.max)] {
        bound.iter().for_each(|bound| _ = write!(out, " {name}=\"{bound}\""));
    }
    if definition.symbols.is_empty() {
        return out.push_str(" />");
    }
    out.push('>');
    let tag = if definition.formats.contains(Formats::FLAGS) { "flag" } else { "enum" };
    for (name, Value { kind, data }) in &definition.symbols {
        let number =
            if *kind == value::HEXADECIMAL { format!("{data:#x}") } else { (*data as i32).to_string() };
        _ = write!(out, "\n    <{tag} name=\"{name}\" value=\"{number}\" />");
    }
    out.push_str("\n</attr>");
}

/// Returns true if `text` has several format arguments, and one of them has no position. aapt2 rejects such a
/// string unless it has `formatted="false"`.
fn has_unordered_arguments(text: &str) -> bool {
    let has_position =
        |argument: &str| argument.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with('$');
    let arguments = text.split("%%").flat_map(|part| part.split('%').skip(1));
    arguments.clone().count() > 1 && !arguments.clone().all(has_position)
}
