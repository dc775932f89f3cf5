//! Filters classes by many selectors at once.

use dexsmith_dex::Mutf8;
use foldhash::HashMap;

use crate::Selector;

/// A set of selectors. Exact class names are looked up by hash, because scripts pass thousands of them.
pub(super) struct ClassFilter<'a> {
    selectors: &'a [Selector],
    exact: HashMap<Mutf8<'a>, Vec<usize>>,
    patterns: Vec<usize>,
    has_matched: Vec<bool>,
}

impl<'a> ClassFilter<'a> {
    /// Creates a filter. Without any selector, it accepts every class.
    pub fn new(selectors: &'a [Selector]) -> Self {
        let (mut exact, mut patterns) = (HashMap::<_, Vec<_>>::default(), Vec::new());
        for (index, selector) in selectors.iter().enumerate() {
            match selector.exact_classes() {
                Some(names) => names.into_iter().for_each(|name| exact.entry(name).or_default().push(index)),
                None => patterns.push(index),
            }
        }
        Self { selectors, exact, patterns, has_matched: vec![false; selectors.len()] }
    }

    pub fn accepts(&mut self, class: Mutf8<'_>) -> bool {
        let mut is_accepted = self.selectors.is_empty();
        for &index in self.exact.get(&class).into_iter().flatten().chain(&self.patterns) {
            if self.selectors[index].matches_class(class) {
                (is_accepted, self.has_matched[index]) = (true, true);
            }
        }
        is_accepted
    }

    /// Returns the selectors that have matched no class.
    pub fn unmatched_selectors(&self) -> Vec<&'a Selector> {
        self.selectors
            .iter()
            .zip(&self.has_matched)
            .filter(|(_, matched)| !**matched)
            .map(|(selector, _)| selector)
            .collect()
    }
}
