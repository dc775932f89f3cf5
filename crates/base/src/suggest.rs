//! Spelling suggestions by edit distance.

use crate::Quoted;
use crate::limits::MAX_QUOTE_LENGTH;

/// Counts the insertions, deletions, substitutions and adjacent transpositions that turn `left` into `right`.
fn edit_distance(left: &str, right: &str) -> usize {
    strsim::osa_distance(left, right)
}

/// Returns the edit distance normalized to a score from 0 (nothing in common) to 1 (equal).
///
/// The running time is proportional to the product of the lengths, so the caller must bound them.
pub fn compute_similarity(left: &str, right: &str) -> f64 {
    let max_length = left.chars().count().max(right.chars().count()).max(1);
    1.0 - edit_distance(left, right) as f64 / max_length as f64
}

/// Returns the first of `candidates` with the smallest case-insensitive edit distance to `word`, unless that
/// distance exceeds a third of the length of `word`.
pub fn find_closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if word.len() > MAX_QUOTE_LENGTH {
        return None;
    }
    let (word, max_distance) = (word.to_lowercase(), word.len().div_ceil(3));
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= max_distance)
        .map(|candidate| (edit_distance(&word, &candidate.to_lowercase()), candidate))
        .filter(|&(distance, _)| distance <= max_distance)
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, candidate)| candidate)
}

/// Returns a help line that suggests the result of [`find_closest`].
///
/// ```
/// use dexsmith_base::suggest::did_you_mean;
///
/// assert_eq!(did_you_mean("pubilc", ["private", "public"]).unwrap(), "did you mean `public`?");
/// assert_eq!(did_you_mean("final", ["private", "public"]), None);
/// ```
pub fn did_you_mean<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    find_closest(word, candidates).map(|candidate| format!("did you mean {}?", Quoted(candidate)))
}
