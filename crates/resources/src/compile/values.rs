//! Compiles the elements of a values file.

use std::collections::BTreeMap;

use dexsmith_base::{Quoted, Source};
use foldhash::HashSet;
use roxmltree::Node;

use super::source::{
    Compiled, ValueError, create_attribute_error, create_content_error, create_element_error,
    require_attribute,
};
use super::string::{collect_text, compile_string, is_span};
use super::symbols::{Reference, Symbols};
use crate::definition::{AttributeDefinition, Formats};
use crate::literal::{parse_hex, parse_integer, trim};
use crate::table::{
    Content, Entry, KEY_FIRST_QUANTITY, KEY_FORMATS, KEY_MAX, KEY_MIN, NewContent, NewValue,
    PRIVATE_ATTRIBUTE_TYPE, QUANTITIES,
};
use crate::value::{self, Value};

/// What an element of a values file declares.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DeclarationKind {
    /// A value of a resource.
    Value,
    /// A value that another declaration may repeat or replace: an `id`, or an attribute in a styleable.
    WeakValue,
    /// The ID of a resource.
    Public,
}

pub struct Declaration<'a> {
    pub kind: DeclarationKind,
    pub type_name: &'a str,
    pub name: &'a str,
    pub element: Node<'a, 'a>,
}

/// Appends the declarations of `element`, which is a child of `<resources>`.
pub fn add_declarations<'a>(
    source: &Source,
    element: Node<'a, 'a>,
    symbols: &Symbols,
    declarations: &mut Vec<Declaration<'a>>,
) -> Compiled<()> {
    let tag = element.tag_name().name();
    let type_name = match tag {
        _ if element.tag_name().namespace().is_some() => return Ok(()),
        _ if element.attribute("product").is_some_and(|product| product != "default") => return Ok(()),
        "skip" | "eat-comment" | "java-symbol" | "symbol" | "add-resource" => return Ok(()),
        "declare-styleable" => {
            // An attribute without a format or children refers to one that is defined elsewhere.
            let attributes = element.children().filter(|child| child.has_tag_name("attr"));
            for attribute in attributes
                .filter(|child| child.has_attribute("format") || child.first_element_child().is_some())
            {
                let name = require_attribute(source, attribute, "name")?;
                if !name.contains(':') {
                    declarations.push(Declaration {
                        kind: DeclarationKind::WeakValue,
                        type_name: "attr",
                        name,
                        element: attribute,
                    });
                }
            }
            return Ok(());
        }
        "macro" | "overlayable" | "public-group" | "staging-public-group" | "staging-public-group-final" => {
            return Err(create_element_error(source, element, format_args!("<{tag}> is not supported")));
        }
        "item" | "bag" | "public" => require_attribute(source, element, "type")?,
        "string-array" | "integer-array" => element.attribute("type").unwrap_or("array"),
        "array" | "attr" | "plurals" | "style" => element.attribute("type").unwrap_or(tag),
        _ => tag,
    };
    let type_name = if type_name == PRIVATE_ATTRIBUTE_TYPE { "attr" } else { type_name };
    if tag != "public" && !symbols.is_type(type_name) {
        return Err(create_attribute_error(source, element, "type", Symbols::create_type_error(type_name)));
    }
    let kind = match tag {
        "public" => DeclarationKind::Public,
        _ if type_name == "id" && trim(&collect_text(element)).is_empty() => DeclarationKind::WeakValue,
        _ => DeclarationKind::Value,
    };
    declarations.push(Declaration {
        kind,
        type_name,
        name: require_attribute(source, element, "name")?,
        element,
    });
    Ok(())
}

/// Returns the kind of bag that `element` defines, by its usual tag, or else its own tag.
pub fn get_effective_tag<'a>(element: Node<'a, 'a>) -> &'a str {
    match element.tag_name().name() {
        "bag" => element
            .attribute("type")
            .map_or("style", |type_name| type_name.trim_start_matches('^').trim_end_matches("-private")),
        tag => tag,
    }
}

fn parse_formats(source: &Source, element: Node) -> Compiled<Option<Formats>> {
    let parse_format = |name: &str| {
        let known = Formats::NAMES.iter().find(|(known, _)| *known == trim(name)).map(|(_, format)| format.0);
        known.ok_or_else(|| {
            let help = dexsmith_base::suggest::did_you_mean(name, Formats::NAMES.map(|(name, _)| name));
            create_attribute_error(
                source,
                element,
                "format",
                ValueError::from(format_args!("{} is not a format", Quoted(name))).with_help(help),
            )
        })
    };
    let Some(names) = element.attribute("format").filter(|names| !names.is_empty()) else { return Ok(None) };
    names.split('|').try_fold(0, |mask, name| Ok(mask | parse_format(name)?)).map(|mask| Some(Formats(mask)))
}

fn parse_integer_attribute(source: &Source, element: Node, name: &str) -> Compiled<Value> {
    let text = require_attribute(source, element, name)?;
    parse_integer(text).ok_or_else(|| {
        create_attribute_error(source, element, name, format_args!("{} is not an integer", Quoted(text)))
    })
}

/// Returns the ID that a `<public>` element assigns, if it has one.
pub fn parse_public_id(source: &Source, element: Node) -> Compiled<Option<u32>> {
    element.has_attribute("id").then(|| Ok(parse_integer_attribute(source, element, "id")?.data)).transpose()
}

/// Yields the children of the bag `element`, and fails at one whose tag is not in `tags`.
fn list_children<'a>(source: &Source, element: Node<'a, 'a>, tags: &[&str]) -> Compiled<Vec<Node<'a, 'a>>> {
    let children = element
        .children()
        .filter(|child| is_span(*child) && !matches!(child.tag_name().name(), "skip" | "eat-comment"));
    let check_child = |child: Node<'a, 'a>| match tags.contains(&child.tag_name().name()) {
        true => Ok(child),
        false => Err(create_element_error(source, child, format_args!("expected <{}>", tags.join("> or <")))),
    };
    children.map(check_child).collect()
}

/// Parses the `<attr>` `element`.
pub fn parse_definition(source: &Source, element: Node) -> Compiled<AttributeDefinition<'static>> {
    let parse_bound = |name| {
        element.has_attribute(name).then(|| parse_integer_attribute(source, element, name)).transpose()
    };
    let (min, max) = (
        parse_bound("min")?.map(|bound| bound.data as i32),
        parse_bound("max")?.map(|bound| bound.data as i32),
    );
    let (mut formats, mut symbols, mut names) =
        (parse_formats(source, element)?.map_or(0, |formats| formats.0), Vec::new(), HashSet::default());
    for child in list_children(source, element, &["enum", "flag"])? {
        formats |= if child.has_tag_name("enum") { Formats::ENUM.0 } else { Formats::FLAGS.0 };
        let name = require_attribute(source, child, "name")?;
        if Formats(formats).contains(Formats(Formats::ENUM.0 | Formats::FLAGS.0)) {
            return Err(create_element_error(source, child, "an attribute cannot have both enums and flags"));
        } else if !names.insert(name) {
            return Err(create_attribute_error(
                source,
                child,
                "name",
                format_args!("{} is defined twice", Quoted(name)),
            ));
        }
        symbols.push((name.to_owned().into(), parse_integer_attribute(source, child, "value")?));
    }
    Ok(AttributeDefinition {
        formats: if formats == 0 { Formats::ANY } else { Formats(formats) },
        symbols,
        min,
        max,
    })
}

/// Compiles the declarations of one file.
pub struct ValuesCompiler<'a> {
    pub source: &'a Source<'a>,
    pub symbols: &'a Symbols<'a>,
}

impl ValuesCompiler<'_> {
    /// Compiles the value of resource `id` that `declaration` has. It replaces the entry `previous`.
    pub fn compile_declaration(
        &self,
        declaration: &Declaration,
        id: u32,
        previous: Option<&Entry>,
    ) -> Compiled<NewContent> {
        let Declaration { type_name, element, .. } = *declaration;
        let create_bag = |items| NewContent::Bag { parent: 0, items };
        Ok(match get_effective_tag(element) {
            "attr" => create_bag(self.compile_definition(&self.symbols.get_definition(id), element)?),
            "array" => create_bag(
                self.compile_array(element, parse_formats(self.source, element)?.unwrap_or(Formats::ANY))?,
            ),
            "string-array" => create_bag(self.compile_array(element, Formats::STRING)?),
            "integer-array" => create_bag(self.compile_array(element, Formats::INTEGER)?),
            "plurals" => create_bag(self.compile_plurals(element)?),
            "style" => self.compile_style(declaration, previous)?,
            _ if declaration.kind == DeclarationKind::WeakValue => {
                NewContent::Value(NewValue::Data(Value::boolean(false)))
            }
            tag => {
                let formats = parse_formats(self.source, element)?.or(Formats::for_resource_type(tag));
                let formats =
                    formats.unwrap_or(if tag == "item" { Formats::ANY } else { Formats::REFERENCE });
                NewContent::Value(self.compile_content(
                    element,
                    &AttributeDefinition::new(formats),
                    &format!("a resource of type `{type_name}`"),
                )?)
            }
        })
    }

    fn compile_content(
        &self,
        element: Node,
        definition: &AttributeDefinition,
        subject: &str,
    ) -> Compiled<NewValue> {
        let compile = || {
            let text = collect_text(element);
            if !element.descendants().skip(1).any(is_span) {
                if trim(&text).is_empty()
                    && !definition.formats.contains(Formats::STRING)
                    && !definition.formats.contains(Formats::FLAGS)
                {
                    return Ok(NewValue::Data(Value { kind: value::REFERENCE, data: 0 }));
                } else if let Some(value) = self.symbols.compile_value(&text, definition, subject)? {
                    return Ok(NewValue::Data(value));
                }
            }
            compile_string(element).map(NewValue::String)
        };
        compile().map_err(|error: ValueError| create_content_error(self.source, element, error))
    }

    fn compile_definition(
        &self,
        definition: &AttributeDefinition,
        element: Node,
    ) -> Compiled<Vec<(u32, NewValue)>> {
        let numbers = [
            (KEY_FORMATS, Some(definition.formats.0 as i32)),
            (KEY_MIN, definition.min),
            (KEY_MAX, definition.max),
        ];
        let numbers = numbers
            .into_iter()
            .filter_map(|(key, number)| Some((key, Value { kind: value::DECIMAL, data: number? as u32 })));
        let mut items = Vec::from_iter(numbers);
        for (name, value) in &definition.symbols {
            let id = self.symbols.resolve(Reference {
                is_definition: false,
                package: None,
                type_name: "id",
                name,
            });
            items.push((id.map_err(|error| create_element_error(self.source, element, error))?, *value));
        }
        items.sort_by_key(|&(key, _)| key);
        Ok(items.into_iter().map(|(key, value)| (key, NewValue::Data(value))).collect())
    }

    fn compile_array(&self, element: Node, formats: Formats) -> Compiled<Vec<(u32, NewValue)>> {
        let (children, definition) =
            (list_children(self.source, element, &["item"])?, AttributeDefinition::new(formats));
        (KEY_MIN..)
            .zip(children)
            .map(|(key, child)| Ok((key, self.compile_content(child, &definition, "this array")?)))
            .collect()
    }

    fn compile_plurals(&self, element: Node) -> Compiled<Vec<(u32, NewValue)>> {
        let mut items = Vec::new();
        for child in list_children(self.source, element, &["item"])? {
            let quantity = require_attribute(self.source, child, "quantity")?;
            let key = QUANTITIES
                .iter()
                .position(|known| *known == quantity)
                .map(|index| KEY_FIRST_QUANTITY + index as u32);
            let Some(key) = key.filter(|key| items.iter().all(|(other, _)| other != key)) else {
                let message = format!("the quantity {} is unknown or repeated", Quoted(quantity));
                let error = ValueError::from(message)
                    .with_help(format!("the quantities are {}", QUANTITIES.join(", ")));
                return Err(create_attribute_error(self.source, child, "quantity", error));
            };
            items.push((
                key,
                self.compile_content(child, &AttributeDefinition::new(Formats::STRING), "plurals")?,
            ));
        }
        // aapt2 writes `other` last.
        items.sort_by_key(|&(key, _)| (key == KEY_FIRST_QUANTITY, key));
        Ok(items)
    }

    /// Resolves the name of a parent or of an item, whose sigil and type are optional.
    fn resolve_name(&self, text: &str, default_type: &str) -> Result<u32, ValueError> {
        let body = text.strip_prefix(['@', '?']).unwrap_or(text);
        match body.strip_prefix("0x").and_then(parse_hex) {
            Some(id) => Ok(id),
            None => self.symbols.resolve(Reference::parse(body, Some(default_type)).ok_or("invalid name")?),
        }
    }

    fn compile_style(
        &self,
        &Declaration { type_name, name, element, .. }: &Declaration,
        previous: Option<&Entry>,
    ) -> Compiled<NewContent> {
        let parent = element
            .attribute("parent")
            .map(trim)
            .or_else(|| Some(name.rsplit_once('.')?.0))
            .filter(|parent| !parent.is_empty());
        let parent = parent.map_or(Ok(0), |parent| self.resolve_name(parent, type_name));
        let parent = parent.map_err(|error| create_attribute_error(self.source, element, "parent", error))?;
        let mut items = BTreeMap::new();
        for child in list_children(self.source, element, &["item"])? {
            let name = require_attribute(self.source, child, "name")?;
            let key = self
                .resolve_name(name, "attr")
                .map_err(|error| create_attribute_error(self.source, child, "name", error))?;
            let value =
                self.compile_content(child, &self.symbols.get_definition(key), &Quoted(name).to_string());
            // Like aapt2, keep the last of several items for one attribute.
            items.insert(
                key,
                value.or_else(|error| self.find_previous_item(previous, key, child).ok_or(error))?,
            );
        }
        Ok(NewContent::Bag { parent, items: restore_repeated_items(items, previous) })
    }

    /// Returns the value that the item `key` has in `previous`, if `element` is its unedited text. That value may
    /// have a format that its attribute rejects.
    fn find_previous_item(&self, previous: Option<&Entry>, key: u32, element: Node) -> Option<NewValue> {
        let (previous, Content::Bag(bag)) = (previous?, previous?.content) else { return None };
        let (_, old) =
            bag.items().find(|&(other, value)| other == key && value.as_resource_id().is_none())?;
        let new = self
            .compile_content(element, &AttributeDefinition::new(Formats::from_value_type(old.kind)), "")
            .ok()?;
        (new == previous.read_value(old)).then_some(new)
    }
}

/// Returns `items` in key order. Where the style `previous` has several items for one attribute, and the last is
/// unedited, all of them are kept.
fn restore_repeated_items(items: BTreeMap<u32, NewValue>, previous: Option<&Entry>) -> Vec<(u32, NewValue)> {
    let mut old_values = BTreeMap::<u32, Vec<NewValue>>::new();
    if let Some(entry) = previous
        && let Content::Bag(bag) = entry.content
    {
        bag.items().for_each(|(key, value)| old_values.entry(key).or_default().push(entry.read_value(value)));
    }
    let restore_item = |(key, value)| {
        let values = old_values.remove(&key).filter(|values| values.last() == Some(&value));
        values.unwrap_or_else(|| vec![value]).into_iter().map(move |value| (key, value))
    };
    items.into_iter().flat_map(restore_item).collect()
}
