//! Checks `find` against a text search of baksmali's output, and `diff --patch` between releases.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Context, Result, ensure};

use crate::conformance::Case;
use crate::conformance::harness::{Harness, Input};
use crate::conformance::tree::{SmaliTree, expect_same_text, parse_class_descriptor};
use crate::corpus::LARGEST_APP;
use crate::process::CommandExt;
use crate::workspace;

const RELEASES: [(&str, &str); 2] = [("scrcpy-3.2", "scrcpy-3.3"), ("uia2-10.6.4", "uia2-10.6.6")];

/// `Activity`, and the subclasses that Android's reference lists for it.
const PLATFORM_ACTIVITIES: [&str; 10] = [
    "Landroid/accounts/AccountAuthenticatorActivity;",
    "Landroid/app/Activity;",
    "Landroid/app/ActivityGroup;",
    "Landroid/app/AliasActivity;",
    "Landroid/app/ExpandableListActivity;",
    "Landroid/app/LauncherActivity;",
    "Landroid/app/ListActivity;",
    "Landroid/app/NativeActivity;",
    "Landroid/app/TabActivity;",
    "Landroid/preference/PreferenceActivity;",
];

/// The member filters, each with its mnemonic prefixes and a platform member to search for.
const MEMBER_FILTERS: [(&str, &[&str], &str); 3] = [
    ("--calls", &["invoke-"], "Ljava/lang/StringBuilder;->toString()Ljava/lang/String;"),
    ("--reads", &["iget", "sget"], "Landroid/os/Build$VERSION;->SDK_INT:I"),
    ("--writes", &["iput", "sput"], "Landroid/graphics/Rect;->left:I"),
];

/// An index of smali text, for computing the expected results.
#[derive(Default)]
struct Index<'a> {
    /// Each class's superclass, and the members that it defines.
    classes: HashMap<&'a str, (&'a str, BTreeSet<&'a str>)>,
    /// The class, the name and the instructions of each method.
    methods: Vec<(&'a str, &'a str, Vec<&'a str>)>,
}

/// A predicate over a class descriptor and one of its instructions.
type Matcher<'a> = &'a dyn Fn(&str, &str) -> bool;

pub fn build_find_cases(harness: &Harness) -> Result<Vec<Case<'_>>> {
    let mut cases: Vec<_> =
        harness.corpus_apps().iter().map(|app| Case::new(app, |_| check_all_filters(harness, app))).collect();
    cases.push(Case::new("the count that DexKit reports", |_| {
        let count =
            dexsmith!(harness, "find", harness.corpus.app_path(LARGEST_APP), "--string", "http", "-l")
                .read_stdout()?
                .lines()
                .count();
        ensure!(count == 631, "expected 631 methods, found {count}");
        Ok(())
    }));
    Ok(cases)
}

fn check_all_filters(harness: &Harness, app: &Input) -> Result<()> {
    let classes = harness.load_app_reference_smali(&app.path)?;
    let index = Index::new(&classes);
    let compare = |filters: &[&str], matches: Matcher| {
        let actual =
            dexsmith!(harness, "find", app.path, "-l").args(filters).read_stdout_with_status(&[0, 1])?;
        index.expect_methods(&String::from_utf8(actual)?, matches).with_context(|| filters.join(" "))
    };
    compare(&["--string", "http"], &|_, line| {
        parse_string_operand(line).is_some_and(|text| text.contains("http"))
    })?;
    compare(&["--regex", "^get[A-Z]"], &|_, line| {
        let rest = parse_string_operand(line).and_then(|text| text.strip_prefix("get"));
        rest.is_some_and(|rest| rest.starts_with(|first: char| first.is_ascii_uppercase()))
    })?;
    compare(&["--number", "60000"], &|_, line| {
        line.split(' ').any(|word| word.trim_end_matches('L') == "0xea60")
    })?;
    compare(&["--uses", "Ljava/lang/Math;"], &|_, line| {
        parse_string_operand(line).is_none() && line.contains("Ljava/lang/Math;")
    })?;
    compare(&["--extends", "Landroid/app/Activity;", "--string", "w"], &|class, line| {
        // No class defines an empty member name, so this returns the first superclass outside the app.
        PLATFORM_ACTIVITIES.contains(&index.find_declaring_class(class, ""))
            && parse_string_operand(line).is_some_and(|text| text.contains('w'))
    })?;
    for (flag, mnemonics, platform_member) in MEMBER_FILTERS {
        for target in
            [Some(platform_member.to_owned()), index.find_most_inherited_member(mnemonics)].iter().flatten()
        {
            let (owner, member) = target.split_once("->").context("expected a member reference")?;
            compare(&[flag, target], &|_, line| {
                parse_member_operand(line, mnemonics).is_some_and(|(class, name)| {
                    name == member && index.find_declaring_class(class, name) == owner
                })
            })?;
        }
    }
    Ok(())
}

/// Checks that applying the output of `diff --patch` to the old release produces the new one.
pub fn build_diff_cases(harness: &Harness) -> Result<Vec<Case<'_>>> {
    let case = |(old, new)| {
        Case::new(format!("{old} to {new}"), move |directory| {
            let (old, new) = (harness.corpus.app_path(old), harness.corpus.app_path(new));
            let patch = dexsmith!(harness, "diff", old, new, "--patch").read_stdout_with_status(&[1])?;
            let output = directory.join(Input::new(old).name);
            dexsmith!(
                harness,
                "patch",
                old,
                workspace::write_file(directory, "update.smali", patch)?,
                "-o",
                output
            )
            .run()?;
            harness.expect_valid(&output)?;
            // Compare only the DEX files, because the manifests and signatures still differ.
            let [patched, released] = ["patched.jar", "released.jar"].map(|name| directory.join(name));
            dexsmith!(harness, "merge", output, "-o", patched).run()?;
            dexsmith!(harness, "merge", new, "-o", released).run()?;
            dexsmith!(harness, "diff", patched, released).run()?;
            harness.run_baksmali(&output, &[])?.expect_same_program(&harness.load_app_reference_smali(new)?)
        })
    };
    Ok(RELEASES.map(case).into())
}

impl<'a> Index<'a> {
    fn new(classes: &'a SmaliTree) -> Self {
        let mut index = Self::default();
        for text in classes.0.values() {
            let class = parse_class_descriptor(text);
            let (superclass, members) = index.classes.entry(class).or_default();
            for line in text.lines().map(str::trim) {
                let last_word =
                    || line.split(" = ").next().and_then(|start| start.rsplit(' ').next()).unwrap_or(line);
                if line.starts_with(".super ") {
                    *superclass = last_word();
                } else if line.starts_with(".field ") {
                    members.insert(last_word());
                } else if line.starts_with(".method ") {
                    members.insert(last_word());
                    index.methods.push((class, last_word(), Vec::new()));
                } else if let (true, Some((.., code))) = (is_instruction(line), index.methods.last_mut()) {
                    code.push(line);
                }
            }
        }
        index
    }

    /// Returns the nearest superclass of `class`, inclusive, that defines `member`, or else the first one
    /// outside the app.
    fn find_declaring_class<'b>(&'b self, mut class: &'b str, member: &str) -> &'b str {
        while let Some((superclass, _)) =
            self.classes.get(class).filter(|(_, members)| !members.contains(member))
        {
            class = superclass;
        }
        class
    }

    /// Returns the app's member that instructions with `mnemonics` most often reference through a subclass.
    fn find_most_inherited_member(&self, mnemonics: &[&str]) -> Option<String> {
        let mut counts = BTreeMap::<_, usize>::new();
        for (class, member) in self
            .methods
            .iter()
            .flat_map(|(.., code)| code)
            .filter_map(|line| parse_member_operand(line, mnemonics))
        {
            let declaring_class = self.find_declaring_class(class, member);
            if declaring_class != class && self.classes.contains_key(declaring_class) {
                *counts.entry((declaring_class, member)).or_default() += 1;
            }
        }
        counts
            .into_iter()
            .max_by_key(|&(_, count)| count)
            .map(|((class, member), _)| format!("{class}->{member}"))
    }

    /// Fails unless `actual` lists exactly the methods that have a matching instruction, each once.
    fn expect_methods(&self, actual: &str, matches: Matcher) -> Result<()> {
        let matching =
            self.methods.iter().filter(|(class, _, code)| code.iter().any(|line| matches(class, line)));
        let mut expected: Vec<_> = matching.map(|(class, method, _)| format!("{class}->{method}")).collect();
        let mut actual: Vec<_> = actual.lines().collect();
        expected.sort_unstable();
        actual.sort_unstable();
        expect_same_text(&actual.join("\n"), &expected.join("\n"))
    }
}

/// Payload rows count as instructions. Annotation elements, such as `name = "value"`, do not.
fn is_instruction(line: &str) -> bool {
    line.starts_with(|first: char| first.is_ascii_lowercase() || first == '0')
        && line.split(' ').nth(1) != Some("=")
}

/// Returns the operand of a `const-string`, still escaped.
fn parse_string_operand(line: &str) -> Option<&str> {
    Some(line.strip_prefix("const-string")?.split_once('"')?.1)
}

/// Returns the class and member that `line` references, if its mnemonic starts with one of `mnemonics`.
fn parse_member_operand<'a>(line: &'a str, mnemonics: &[&str]) -> Option<(&'a str, &'a str)> {
    mnemonics.iter().find(|&start| line.starts_with(start))?;
    line.rsplit(' ').next()?.split_once("->")
}
