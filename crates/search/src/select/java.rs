//! Converts a selector in Java syntax to smali patterns.

use dexsmith_dex::descriptor::{Primitive, from_class_name_str};

/// Converts a Java class name to a type descriptor.
type ClassNameConverter = fn(&str) -> String;

/// Returns every smali pattern that `text` may denote. In `a.b.c`, `c` may be a class or a member.
pub(super) fn to_smali_patterns(text: &str) -> Vec<String> {
    let mut patterns = convert_selector(text, from_class_name_str);
    let mut nested_patterns = convert_selector(text, convert_nested_class_name);
    nested_patterns.retain(|pattern| !patterns.contains(pattern));
    patterns.extend(nested_patterns);
    patterns
}

fn convert_selector(text: &str, convert_class: ClassNameConverter) -> Vec<String> {
    let (path, parameters) = match text.split_once('(') {
        Some((path, parameters)) => (path.trim_end(), Some(parameters.trim_end().trim_end_matches(')'))),
        None => (text, None),
    };
    let signature = parameters.map_or(String::new(), |list| {
        let parameters = list.split(',').map(str::trim).filter(|parameter| !parameter.is_empty());
        format!("({})", parameters.map(|ty| convert_type(ty, convert_class)).collect::<String>())
    });
    let format_member = |(class, name): (&str, &str)| format!("{}->{name}{signature}", convert_class(class));
    if let Some(class_and_name) = path.split_once('#').or_else(|| path.split_once("::")) {
        return vec![format_member(class_and_name)];
    }
    let class_pattern = (parameters.is_none() && !path.ends_with('>')).then(|| convert_class(path));
    class_pattern.into_iter().chain(path.rsplit_once('.').map(format_member)).collect()
}

/// Converts `name`, reading a dot between two capitalized names as `$`, which a shell would expand.
fn convert_nested_class_name(name: &str) -> String {
    let segments = Vec::from_iter(name.split('.'));
    let is_nested =
        |outer: &&str, inner: &&str| [outer, inner].iter().all(|name| name.starts_with(char::is_uppercase));
    from_class_name_str(
        &Vec::from_iter(segments.chunk_by(is_nested).map(|classes| classes.join("$"))).join("."),
    )
}

fn convert_type(ty: &str, convert_class: ClassNameConverter) -> String {
    if let Some(element) = ty.strip_suffix("[]").or_else(|| ty.strip_suffix("...")) {
        return format!("[{}", convert_type(element.trim_end(), convert_class));
    }
    match ty {
        _ if let Some(primitive) = Primitive::from_java_name(ty) => primitive.descriptor.to_owned(),
        "*" => ty.to_owned(),
        "String" | "Object" | "Class" => format!("Ljava/lang/{ty};"),
        _ => convert_class(ty),
    }
}
