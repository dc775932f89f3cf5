//! Reads and compares directories of smali files.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::workspace;

/// The text of each file, keyed by its relative path.
#[derive(Clone, Default)]
pub struct SmaliTree(pub BTreeMap<String, String>);

impl SmaliTree {
    pub fn read(directory: &Path) -> Result<Self> {
        let files = workspace::list_files(directory)?.into_iter().map(|file| {
            Ok((file.strip_prefix(directory)?.to_string_lossy().into_owned(), fs::read_to_string(&file)?))
        });
        files.collect::<Result<_>>().map(Self)
    }

    /// Fails unless the files are byte-identical to `expected`.
    pub fn expect_identical(&self, expected: &Self) -> Result<()> {
        self.expect_equal_as(expected, str::to_owned)
    }

    /// Fails unless the files equal `expected`, ignoring comments, instruction widths, label names and call
    /// site numbers.
    pub fn expect_same_program(&self, expected: &Self) -> Result<()> {
        self.expect_equal_as(expected, canonicalize)
    }

    /// Fails unless the files equal `expected` after applying `normalize` to both.
    pub fn expect_equal_as(&self, expected: &Self, normalize: impl Fn(&str) -> String) -> Result<()> {
        if let Some(name) = self.0.keys().find(|name| !expected.0.contains_key(*name)) {
            bail!("unexpected file {name}");
        }
        for (name, expected_text) in &expected.0 {
            let text = self.0.get(name).with_context(|| format!("{name} is missing"))?;
            if text != expected_text {
                expect_same_text(&normalize(text), &normalize(expected_text))
                    .with_context(|| name.clone())?;
            }
        }
        Ok(())
    }
}

/// Fails with the first differing line unless `actual` equals `expected`.
pub fn expect_same_text(actual: &str, expected: &str) -> Result<()> {
    if actual == expected {
        return Ok(());
    }
    let (actual, expected): (Vec<_>, Vec<_>) = (actual.split('\n').collect(), expected.split('\n').collect());
    let line_index = actual.iter().zip(&expected).take_while(|(actual, expected)| actual == expected).count();
    let [actual, expected] =
        [actual, expected].map(|lines| lines.get(line_index).copied().unwrap_or("(the end)"));
    bail!("line {} differs\nexpected: {expected:.300}\n  actual: {actual:.300}", line_index + 1)
}

/// Returns the descriptor of the class that the smali `text` defines.
pub fn parse_class_descriptor(text: &str) -> &str {
    let first = text.lines().next().unwrap_or_default();
    first.find(" L").map_or(first, |space| &first[space + 1..])
}

/// Removes from `text` everything that depends on the DEX layout. That includes comment lines, because an
/// accessor is annotated only if it is in the same DEX.
pub fn canonicalize(text: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    let (mut labels, mut call_sites) = (Vec::new(), Vec::new());
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("# ")) {
        let (word, rest) = line.split_at(line.find(' ').unwrap_or(line.len()));
        match word {
            ".method" => labels.clear(),
            ".packed-switch" | ".sparse-switch" | ".array-data" => remove_padding(&mut lines),
            _ => {}
        }
        lines.push(match word {
            "const-string/jumbo" => format!("const-string{rest}"),
            "goto/16" | "goto/32" => renumber(&format!("goto{rest}"), ":", &mut labels),
            "invoke-custom" | "invoke-custom/range" => renumber(line, "call_site_", &mut call_sites),
            _ if line.contains('"') => line.to_owned(),
            _ => renumber(line, ":", &mut labels),
        });
    }
    lines.join("\n")
}

/// Removes the trailing `nop` that aligns the next payload.
fn remove_padding(lines: &mut Vec<String>) {
    let is_code = |line: &String| {
        !line.starts_with([':', '.']) || line.starts_with(".end ") && !line.starts_with(".end local")
    };
    if let Some(last) = lines.iter().rposition(is_code).filter(|&last| lines[last] == "nop") {
        lines.remove(last);
    }
}

/// Replaces each name in `line` that starts with `prefix` with its index in order of first use.
fn renumber(line: &str, prefix: &str, seen: &mut Vec<String>) -> String {
    let mut renumbered = String::with_capacity(line.len());
    for token in line.split_inclusive([' ', '{', '}', '(']) {
        if !token.starts_with(prefix) {
            renumbered.push_str(token);
            continue;
        }
        let name = token.trim_end_matches([' ', '{', '}', '(']);
        let index = seen.iter().position(|existing| existing == name).unwrap_or_else(|| {
            seen.push(name.to_owned());
            seen.len() - 1
        });
        renumbered += &format!("{prefix}{index}{}", &token[name.len()..]);
    }
    renumbered
}

#[cfg(test)]
mod tests {
    use super::canonicalize;

    #[test]
    fn canonicalize_ignores_layout() {
        let narrow = ":goto_0\nconst-string v0, \"a\"\ngoto :goto_0\nnop\n:array_4\n.array-data 1";
        let wide = ":goto_2\nconst-string/jumbo v0, \"a\"\ngoto/16 :goto_2\n:array_8\n.array-data 1";
        assert_eq!(canonicalize(narrow), canonicalize(wide));
    }

    #[test]
    fn canonicalize_preserves_semantics() {
        for (one, other) in [
            (":a\nnop\n:b\ngoto :a", ":a\nnop\n:b\ngoto :b"),
            ("const-string v0, \" :a\"", "const-string v0, \" :b\""),
            ("nop\nreturn-void", "return-void"),
            ("sget v0, La;->b:I", "sget v0, La;->b:J"),
        ] {
            assert_ne!(canonicalize(one), canonicalize(other));
        }
    }
}
