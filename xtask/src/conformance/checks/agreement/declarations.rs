//! Mutates one access flag or one supertype, in a file's bytes or in a class's smali.
//!
//! A mutation in place often breaks a rule of the format, such as the order of classes. An assembler restores
//! those, so a mutation of smali reaches the class linker's rules. Each function returns `None` if the randomly
//! chosen change does not apply.

use fastrand::Rng;

use super::dex::{CLASS_FLAGS, DexBytes, INTERFACES, SUPERCLASS, TYPE_IDS};

const VISIBILITIES: [&str; 3] = ["public", "protected", "private"];
const CLASS_KEYWORDS: &[&str] = &["public", "final", "abstract", "interface", "annotation", "enum"];
const FIELD_KEYWORDS: &[&str] = &["public", "protected", "private", "static", "final", "volatile"];
const METHOD_KEYWORDS: &[&str] = &[
    "public",
    "protected",
    "private",
    "static",
    "final",
    "abstract",
    "native",
    "synchronized",
    "constructor",
];

/// Toggles one bit, or changes the visibility, of a class or a member. Returns a description.
pub fn mutate_flag_bits(dex: &mut DexBytes, random: &mut Rng) -> Option<String> {
    let class = random.choice(dex.locate_classes())?;
    let descriptor = dex.read_descriptor(dex.read_u32(class));
    let member = random.choice(dex.read_members(class)).filter(|_| random.u8(..3) > 0);
    let old = match &member {
        Some(member) => dex.read_uleb128(&mut member.flags_offset.clone()),
        None => dex.read_u32(class + CLASS_FLAGS),
    };
    let new = match random.u8(..4) {
        0 => old & !7 | random.choice([0, 1, 2, 4])?,
        _ => old ^ 1 << random.u8(..18),
    };
    let item = match member {
        Some(member) => {
            dex.overwrite_uleb128(member.flags_offset, new)?;
            if member.is_method {
                dex.format_method(member.index)
            } else {
                format!("a field of {descriptor}")
            }
        }
        None => {
            dex.write_u32(class + CLASS_FLAGS, new);
            descriptor
        }
    };
    (new != old).then(|| format!("flags {old:#x} of {item}: {new:#x}"))
}

/// Replaces a class's superclass or one of its interfaces by a random type of the file. Returns a description.
pub fn mutate_supertype_index(dex: &mut DexBytes, random: &mut Rng) -> Option<String> {
    let class = random.choice(dex.locate_classes())?;
    let offset = match random.bool() {
        true => class + SUPERCLASS,
        false => random.choice(Vec::from_iter(dex.locate_type_list(dex.read_u32(class + INTERFACES))))?,
    };
    let (old, new) = (dex.read_u16(offset), random.usize(..dex.read_u32(TYPE_IDS)));
    dex.write_u16(offset, new);
    let [class, old, new] = [dex.read_u32(class), old, new].map(|index| dex.read_descriptor(index));
    (new != old).then(|| format!("supertype {old} of {class}: {new}"))
}

/// Toggles one keyword of a declaration in the smali `class`. Returns the new smali and a description.
pub fn mutate_flag_keyword(class: &str, random: &mut Rng) -> Option<(String, String)> {
    let (directive, keywords) = random.choice([
        (".class ", CLASS_KEYWORDS),
        (".field ", FIELD_KEYWORDS),
        (".method ", METHOD_KEYWORDS),
        (".method ", METHOD_KEYWORDS),
    ])?;
    let mut lines: Vec<_> = class.lines().collect();
    let index = choose_line(&lines, directive, random)?;
    let keyword = *random.choice(keywords)?;
    let mut words: Vec<_> = lines[index].split(' ').collect();
    if words.contains(&keyword) {
        words.retain(|&word| word != keyword);
    } else {
        words.retain(|word| !(VISIBILITIES.contains(word) && VISIBILITIES.contains(&keyword)));
        words.insert(1, keyword);
    }
    if directive == ".method " && words.iter().any(|word| ["abstract", "native"].contains(word)) {
        let line_count = lines[index..].iter().position(|&line| line == ".end method")?;
        lines.drain(index + 1..index + line_count);
    }
    let declaration = words.join(" ");
    let description = format!("{keyword} toggled in `{declaration}` of `{}`", lines[0]);
    lines[index] = &declaration;
    Some((lines.join("\n"), description))
}

/// Replaces the superclass of the smali `class` by one of `descriptors`, or adds, replaces or removes an interface.
/// Returns the new smali and a description.
pub fn mutate_supertype_directive(
    class: &str,
    descriptors: &[String],
    random: &mut Rng,
) -> Option<(String, String)> {
    let mut lines: Vec<_> = class.lines().collect();
    let descriptor = random.choice(descriptors)?;
    let (directive, replacement) = match random.u8(..6) {
        0..3 => (".super ", format!(".super {descriptor}")),
        3 => (".class ", format!("{}\n.implements {descriptor}", lines[0])),
        4 => (".implements ", format!(".implements {descriptor}")),
        _ => (".implements ", String::new()),
    };
    let index = choose_line(&lines, directive, random)?;
    let description = format!("`{}` of `{}`: {replacement:?}", lines[index], lines[0]);
    let is_changed = std::mem::replace(&mut lines[index], &replacement) != replacement;
    is_changed.then(|| (lines.join("\n"), description))
}

/// Returns the index of a random line that starts with `directive`.
fn choose_line(lines: &[&str], directive: &str, random: &mut Rng) -> Option<usize> {
    random.choice(Vec::from_iter((0..lines.len()).filter(|&index| lines[index].starts_with(directive))))
}
