//! Suggests qualified names that are similar to one that was not found.

use std::borrow::Cow;

use dexsmith_base::suggest::compute_similarity;
use dexsmith_base::{Error, ItemRef, Mutf8};

use super::selector::SelectorPattern;
use crate::limits::{MAX_COMPARED_CHARS, MAX_SUGGESTIONS};

/// The minimum score of a suggestion, from 0 to 1.
const MIN_SCORE: f64 = 0.5;
/// The maximum difference between the score of a suggestion and the best score.
const MAX_SCORE_GAP: f64 = 0.12;

/// The name of a class, a member or an archive entry.
#[derive(Debug)]
pub(super) struct QualifiedName<'n> {
    /// The name as it is displayed.
    text: Cow<'n, str>,
    /// The name without its package, class, type or directory.
    pub simple_name: String,
}

impl<'n> QualifiedName<'n> {
    fn from_path(path: &'n str) -> Self {
        Self { text: path.into(), simple_name: strip_directory(path).to_owned() }
    }

    pub fn from_descriptor(descriptor: Mutf8<'_>) -> Self {
        let text = descriptor.to_string();
        Self { simple_name: to_simple_class_name(&text).to_owned(), text: text.into() }
    }

    pub fn from_item(item: &ItemRef) -> Self {
        match item.member() {
            Some(member) => Self { text: item.to_string().into(), simple_name: member.name.to_string() },
            None => Self::from_descriptor(item.class()),
        }
    }

    /// Returns the class part of `pattern`.
    pub fn from_class_pattern(pattern: &'n SelectorPattern) -> Self {
        Self {
            text: (&pattern.class_text).into(),
            simple_name: to_simple_class_name(&pattern.class_text).to_owned(),
        }
    }

    pub fn from_pattern(pattern: &'n SelectorPattern) -> Self {
        let Some(member) = &pattern.member else { return Self::from_class_pattern(pattern) };
        let text = format!("{}->{}{}", pattern.class_text, member.name_text, member.type_text);
        Self { text: text.into(), simple_name: member.name_text.clone() }
    }
}

/// Returns a class descriptor, or a pattern for one, without its package and its delimiters.
fn to_simple_class_name(descriptor: &str) -> &str {
    let name = descriptor.strip_suffix(';').map_or(descriptor, |name| name.strip_prefix('L').unwrap_or(name));
    strip_directory(name)
}

fn strip_directory(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// Adds a help line to `error` that suggests the `paths` most similar to `requested_path`, if any is similar.
pub fn suggest_paths<'p>(
    error: Error,
    requested_path: &str,
    paths: impl IntoIterator<Item = &'p str>,
) -> Error {
    let requested = [QualifiedName::from_path(requested_path)];
    match format_suggestions(&requested, paths.into_iter().map(QualifiedName::from_path)) {
        Some(help) => error.with_help(help),
        None => error,
    }
}

/// Returns a help line that suggests the `candidates` most similar to `requested`, if any is similar.
pub fn suggest_items(requested: &ItemRef, candidates: impl Iterator<Item = ItemRef>) -> Option<String> {
    let requested = [QualifiedName::from_item(requested)];
    let length = requested[0].simple_name.len();
    // The edit distance is the cost here, and the difference in length bounds it.
    let has_similar_length =
        |name: &QualifiedName<'_>| name.simple_name.len().abs_diff(length) <= 1 + length / 3;
    format_suggestions(
        &requested,
        candidates.map(|item| QualifiedName::from_item(&item)).filter(has_similar_length),
    )
}

/// Returns a help line that lists the `candidates` most similar to any of `requested`, if any is similar.
pub(super) fn format_suggestions<'c>(
    requested: &[QualifiedName<'_>],
    candidates: impl Iterator<Item = QualifiedName<'c>>,
) -> Option<String> {
    let requested: Vec<_> = requested.iter().map(NormalizedName::new).collect();
    let score_candidate = |candidate: QualifiedName<'c>| {
        let normalized = NormalizedName::new(&candidate);
        let score = requested.iter().map(|name| name.score(&normalized)).fold(0.0, f64::max);
        (score >= MIN_SCORE).then_some((score, candidate.text))
    };
    let mut ranked: Vec<_> = candidates.filter_map(score_candidate).collect();
    ranked.sort_by(|(left_score, left), (right_score, right)| {
        right_score.total_cmp(left_score).then_with(|| left.cmp(right))
    });
    ranked.dedup_by(|(_, left), (_, right)| left == right);
    let best_score = ranked.first()?.0;
    let best =
        ranked.iter().take_while(|(score, _)| *score > best_score - MAX_SCORE_GAP).take(MAX_SUGGESTIONS);
    Some(format!("did you mean {}?", Vec::from_iter(best.map(|(_, text)| format!("`{text}`"))).join(" or ")))
}

/// A [`QualifiedName`] in lower case, without wildcards, and truncated to [`MAX_COMPARED_CHARS`].
struct NormalizedName {
    text: String,
    simple_name: String,
}

impl NormalizedName {
    fn new(name: &QualifiedName<'_>) -> Self {
        let normalize = |text: &str| {
            let start = text.char_indices().rev().nth(MAX_COMPARED_CHARS).map_or(0, |(offset, _)| offset);
            text[start..].replace('*', "").to_lowercase()
        };
        Self { text: normalize(&name.text), simple_name: normalize(&name.simple_name) }
    }

    /// Scores the similarity of `candidate` from 0 to 1. The simple name has the most weight, because users often
    /// know it but not the package or the signature.
    fn score(&self, candidate: &Self) -> f64 {
        let mut simple_score = compute_similarity(&self.simple_name, &candidate.simple_name);
        if self.simple_name.len() > 2 && candidate.simple_name.contains(&self.simple_name) {
            simple_score = simple_score.max(0.7);
        }
        if simple_score < 0.3 {
            0.0
        } else {
            0.75 * simple_score + 0.25 * compute_similarity(&self.text, &candidate.text)
        }
    }
}
