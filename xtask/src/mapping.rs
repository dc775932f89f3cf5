//! Generates ProGuard mappings that rename every class of an app.

use std::collections::HashMap;

/// Builds a class mapping for `descriptors`, the output of `list classes`. `rename` receives each Java name.
pub fn build_class_mapping(descriptors: &str, rename: impl Fn(&str) -> String) -> String {
    descriptors.lines().map(to_java_name).map(|class| format!("{class} -> {}:\n", rename(&class))).collect()
}

/// Builds a mapping that [obfuscates](obfuscate) `descriptors`, the output of `list classes`, and `members`,
/// the output of `list fields` and `list methods`.
pub fn build_member_mapping(descriptors: &str, members: &str) -> String {
    let mut lines: HashMap<&str, String> = HashMap::new();
    for (class, member) in members.lines().filter_map(|line| line.split_once("->")) {
        lines.entry(class).or_default().extend(format_member_line(member));
    }
    descriptors
        .lines()
        .map(|class| build_class_mapping(class, obfuscate) + &lines.remove(class).unwrap_or_default())
        .collect()
}

/// Formats the mapping line of `member`. Returns `None` for `<init>` and `<clinit>`.
fn format_member_line(member: &str) -> Option<String> {
    let (name, rest) = member.split_once([':', '(']).filter(|(name, _)| !name.starts_with('<'))?;
    let declaration = match rest.split_once(')') {
        None => format!("{} {name}", to_java_name(rest)),
        Some((mut parameters, return_type)) => {
            let parameters = std::iter::from_fn(|| {
                let element = parameters.find(|letter| letter != '[')?;
                let last =
                    if parameters[element..].starts_with('L') { parameters.find(';')? } else { element };
                let first;
                (first, parameters) = parameters.split_at(last + 1);
                Some(to_java_name(first))
            });
            format!(
                "1:5:{} {name}({}):10:14",
                to_java_name(return_type),
                Vec::from_iter(parameters).join(",")
            )
        }
    };
    Some(format!("    {declaration} -> {}\n", String::from_iter(name.chars().rev())))
}

fn to_java_name(descriptor: &str) -> String {
    const PRIMITIVES: [&str; 9] =
        ["void", "boolean", "byte", "short", "char", "int", "long", "float", "double"];
    match (descriptor.strip_prefix('['), "VZBSCIJFD".find(descriptor)) {
        (Some(element), _) => to_java_name(element) + "[]",
        (None, Some(index)) => PRIMITIVES[index].to_owned(),
        (None, None) => descriptor[1..descriptor.len() - 1].replace('/', "."),
    }
}

/// Reverses the simple name of `class`. Preserves its package and nesting, which access checks and generic
/// signatures depend on.
pub fn obfuscate(class: &str) -> String {
    let (package, name) = class.split_at(class.rfind('.').map_or(0, |dot| dot + 1));
    let parts: Vec<String> = name.split('$').map(|part| part.chars().rev().collect()).collect();
    package.to_owned() + &parts.join("$")
}
