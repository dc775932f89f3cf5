//! A subset of XPath. Each step is evaluated in one pass over the elements.

use dexsmith_base::suggest::did_you_mean;
use dexsmith_base::{ErrorKind, Quoted};

use crate::pool::NONE;
use crate::print::list_printed_attributes;
use crate::xml::{Attribute, Document, NodeKind};
use crate::{Error, ResourceSet, Result, framework};

/// A parsed path, such as `//Button[@android:id='@id/ok']`.
pub struct ElementPath<'a> {
    steps: Vec<Step<'a>>,
    /// The name in a final `/@name`.
    attribute: Option<&'a str>,
}

struct Step<'a> {
    /// The source text, for errors.
    text: &'a str,
    /// Whether the step follows `//`.
    is_recursive: bool,
    /// An element's name, `*` or `..`.
    name: &'a str,
    predicates: Vec<Predicate<'a>>,
}

enum Predicate<'a> {
    /// `[N]`: the one-based position among the siblings that match so far.
    Position(usize),
    /// `[@name]` or `[@name='value']`
    Attribute(&'a str, Option<&'a str>),
}

/// The result of a path. It has at least one element.
pub struct Selection {
    /// The node index of each element, in document order.
    pub elements: Vec<usize>,
    /// If the path selects an attribute: its index in each element.
    pub attributes: Option<Vec<usize>>,
}

/// An element, in a list whose first item represents the document.
#[derive(Default)]
struct IndexedElement {
    node_index: usize,
    /// The list index of the parent.
    parent_index: usize,
    /// The local name and the source text of each attribute.
    attributes: Vec<(String, String, Attribute)>,
}

struct Parser<'a> {
    path: &'a str,
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn eat_token(&mut self, token: &str) -> bool {
        self.rest.trim_start().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn create_error(&self, expected: &str) -> Error {
        let column = self.path[..self.path.len() - self.rest.len()].chars().count() + 1;
        Error::invalid_operation(format_args!("expected {expected} at character {column} of the path")).with_help(
            "a path has steps such as `/name`, `//name`, `/*` and `/..`, with `[@name='value']`, `[@name]` or `[2]`",
        )
    }

    fn parse_name(&mut self) -> Result<&'a str> {
        let text = self.rest.trim_start();
        let end = text.find(|c: char| !c.is_alphanumeric() && !"_-.:$".contains(c)).unwrap_or(text.len());
        self.rest = &text[end..];
        if end == 0 { Err(self.create_error("a name")) } else { Ok(&text[..end]) }
    }

    fn parse_predicate(&mut self) -> Result<Predicate<'a>> {
        if !self.eat_token("@") {
            let error = self.create_error("`@` or a position");
            return self
                .parse_name()
                .ok()
                .and_then(|text| text.parse().ok())
                .map(Predicate::Position)
                .ok_or(error);
        }
        let name = self.parse_name()?;
        if !self.eat_token("=") {
            return Ok(Predicate::Attribute(name, None));
        }
        let quote = ["'", "\""].into_iter().find(|quote| self.eat_token(quote));
        let (value, rest) = quote
            .and_then(|quote| self.rest.split_once(quote))
            .ok_or_else(|| self.create_error("a quoted value"))?;
        self.rest = rest;
        Ok(Predicate::Attribute(name, Some(value)))
    }
}

impl<'a> ElementPath<'a> {
    pub fn parse(path: &'a str) -> Result<Self> {
        let (mut parser, mut steps, mut attribute) = (Parser { path, rest: path }, Vec::new(), None);
        while steps.is_empty() || attribute.is_none() && !parser.rest.trim().is_empty() {
            let (start, is_recursive) = (parser.rest, parser.eat_token("//"));
            if !is_recursive && !parser.eat_token("/") {
                return Err(parser.create_error("`/`"));
            }
            if !is_recursive && !steps.is_empty() && parser.eat_token("@") {
                attribute = Some(parser.parse_name()?);
                continue;
            }
            let (name, mut predicates) =
                (if parser.eat_token("*") { "*" } else { parser.parse_name()? }, Vec::new());
            while parser.eat_token("[") {
                predicates.push(parser.parse_predicate()?);
                while parser.eat_token("and") {
                    predicates.push(parser.parse_predicate()?);
                }
                if !parser.eat_token("]") {
                    return Err(parser.create_error("`]`"));
                }
            }
            steps.push(Step {
                text: &start[..start.len() - parser.rest.len()],
                is_recursive,
                name,
                predicates,
            });
        }
        if parser.rest.trim().is_empty() {
            Ok(Self { steps, attribute })
        } else {
            Err(parser.create_error("the end"))
        }
    }

    /// Evaluates the path. Fails if it selects nothing.
    pub fn select(&self, document: &Document, resources: &ResourceSet) -> Result<Selection> {
        let elements = index_elements(document, resources)?;
        let mut selected = vec![0];
        for step in &self.steps {
            resources.budget().charge(elements.len() * (1 + step.predicates.len()))?;
            selected = step.select(document, resources, &elements, &selected);
            if selected.is_empty() {
                return Err(step.create_not_found_error(document, &elements));
            }
        }
        let mut attributes = None;
        if let Some(name) = self.attribute {
            let find_attribute =
                |&index: &usize| Some((index, elements[index].find_attribute(document, name)?));
            let (owners, indices): (Vec<_>, Vec<_>) = selected.iter().filter_map(find_attribute).unzip();
            if owners.is_empty() {
                let message = format!("no selected element has the attribute {}", Quoted(name));
                return Err(Error::new(ErrorKind::NotFound, message));
            }
            (selected, attributes) = (owners, Some(indices));
        }
        Ok(Selection {
            elements: selected.iter().map(|&index| elements[index].node_index).collect(),
            attributes,
        })
    }
}

fn index_elements(document: &Document, resources: &ResourceSet) -> Result<Vec<IndexedElement>> {
    let mut printed = list_printed_attributes(document, resources)?.into_iter();
    let (mut elements, mut parent_index) = (vec![IndexedElement::default()], 0);
    for (node_index, node) in document.nodes.iter().enumerate() {
        match &node.kind {
            NodeKind::Start(element) => {
                let attributes = printed.by_ref().take(element.attributes.len()).collect();
                elements.push(IndexedElement { node_index, parent_index, attributes });
                parent_index = elements.len() - 1;
            }
            NodeKind::End { .. } => parent_index = elements[parent_index].parent_index,
            _ => {}
        }
    }
    Ok(elements)
}

impl IndexedElement {
    /// Returns the index of the attribute `name`. Any prefix but `android` denotes the other namespaces.
    fn find_attribute(&self, document: &Document, name: &str) -> Option<usize> {
        let (prefix, local_name) = name.split_once(':').unwrap_or(("", name));
        self.attributes.iter().position(|(own_name, _, attribute)| {
            own_name == local_name
                && match document.get_resource_id(attribute) {
                    id if id >> 24 == framework::PACKAGE_ID => prefix == "android",
                    0 if attribute.namespace == NONE => prefix.is_empty(),
                    _ => !matches!(prefix, "" | "android"),
                }
        })
    }

    /// Returns true if the attribute at `index` has the value `expected`, in any equivalent syntax.
    fn has_value(&self, document: &Document, resources: &ResourceSet, index: usize, expected: &str) -> bool {
        let (_, text, attribute) = &self.attributes[index];
        let parse_expected =
            || resources.find_attribute(document.get_resource_id(attribute))?.parse_value(expected);
        *text == expected.replacen("@+id/", "@id/", 1)
            || match attribute.value.as_string_index() {
                Some(string) => document.strings.equals(string, expected),
                None => parse_expected() == Some(attribute.value),
            }
    }
}

impl Step<'_> {
    /// Returns the ascending indices in `elements` that the step selects from those in `context`.
    fn select(
        &self,
        document: &Document,
        resources: &ResourceSet,
        elements: &[IndexedElement],
        context: &[usize],
    ) -> Vec<usize> {
        let (mut is_marked, is_parent_step) = (vec![false; elements.len()], self.name == "..");
        for &index in context {
            is_marked[if is_parent_step { elements[index].parent_index } else { index }] = true;
        }
        let mut selected = Vec::new();
        for (index, element) in elements.iter().enumerate().skip(1) {
            let is_candidate = is_marked[if is_parent_step { index } else { element.parent_index }];
            is_marked[index] |= is_candidate && self.is_recursive;
            if is_candidate
                && (is_parent_step || self.name == "*" || document.is_named(element.node_index, self.name))
            {
                selected.push(index);
            }
        }
        for predicate in &self.predicates {
            let mut child_counts = vec![0; elements.len()];
            selected.retain(|&index| {
                let element = &elements[index];
                child_counts[element.parent_index] += 1;
                match *predicate {
                    Predicate::Position(position) => child_counts[element.parent_index] == position,
                    Predicate::Attribute(name, value) => {
                        element.find_attribute(document, name).is_some_and(|index| {
                            value.is_none_or(|value| element.has_value(document, resources, index, value))
                        })
                    }
                }
            });
        }
        selected
    }

    fn create_not_found_error(&self, document: &Document, elements: &[IndexedElement]) -> Error {
        let names =
            document.elements().filter_map(|index| document.strings.get_name(document.element(index).name));
        let names = std::collections::BTreeSet::from_iter(names);
        let suggest_value = |predicate: &Predicate| {
            let Predicate::Attribute(name, Some(value)) = *predicate else { return None };
            let values = elements.iter().filter_map(|element| {
                Some(element.attributes[element.find_attribute(document, name)?].1.as_str())
            });
            did_you_mean(value, values.filter(|other| *other != value))
        };
        let help = match self.name == "*" || names.contains(self.name) {
            true => self.predicates.iter().find_map(suggest_value),
            false => did_you_mean(self.name, names.iter().map(|name| &**name)),
        };
        Error::new(ErrorKind::NotFound, format_args!("no element matches {}", Quoted(self.text)))
            .with_help(help.unwrap_or_default())
    }
}
