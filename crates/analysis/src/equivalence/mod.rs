//! Structural equivalence of classes, which may be in different DEX files.
//!
//! Two parts of a class are equivalent if their *encodings* are: a byte string without pool indices, and the list
//! of pool entries that those indices referred to. Most parts are equal as stored, which is cheap to encode. Only
//! the others are encoded again in canonical form, which does not depend on:
//!
//! - the order of annotations and of their elements, and empty parameter annotation sets;
//! - static values that equal the default of the field's type, and access flags that have no meaning for the item;
//! - instruction addresses, alignment `nop`s, the placement of payloads, and unused switch tables;
//! - how a try range is split, and handlers that repeat an earlier handler's type;
//! - the numbering of call sites, as long as the same instructions of a method share one;
//! - debug events after the last instruction, and malformed debug info, which Android ignores;
//! - instruction widths and line numbers, if the [`EquivalenceOptions`] say so.

mod code;
mod encoder;
mod instruction_map;
mod references;

use std::collections::BTreeMap;

use dexsmith_base::{Budget, BudgetKind};
use dexsmith_dex::{Class, DexFile, Field, Method, Mutf8Buf, Opcode, Pool, Reference, Result, SourceId};

use encoder::{Encoder, Form};
use references::{Equality, ReferenceMatcher, SourceReference};

/// Which differences between two classes are ignored.
#[derive(Debug, Clone, Copy, Default)]
pub struct EquivalenceOptions {
    /// Whether line numbers are ignored.
    pub ignore_lines: bool,
    /// Which differences in the encoding of an instruction are ignored.
    pub ignored_widths: IgnoredWidths,
}

/// Which variants of an opcode are equivalent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum IgnoredWidths {
    /// All that have the same [canonical opcode](dexsmith_dex::Opcode::canonical), such as `const/4` and
    /// `const/16`, or the `/2addr` and `/range` forms.
    #[default]
    All,
    /// Only the variants of `goto` and `const-string`, which the linker widens as needed.
    LinkerChosen,
    /// None: opcodes must be equal.
    None,
}

/// A part of a class that is compared as a unit.
#[derive(Debug, Clone, Copy)]
pub enum ClassPart<'c> {
    /// The class without its members: name, flags, supertypes, source file and annotations.
    Header(&'c Class),
    /// A field, with its initial value and annotations.
    Field(&'c Field),
    /// A method, with its code and annotations.
    Method(&'c Method),
}

impl ClassPart<'_> {
    /// The source that defines the part's [`id`](Self::id).
    pub fn source(self) -> SourceId {
        match self {
            Self::Header(class) => class.source,
            Self::Field(field) => field.source,
            Self::Method(method) => method.source,
        }
    }

    /// The pool entry that names the part.
    pub fn id(self) -> Reference {
        match self {
            Self::Header(class) => class.ty.into(),
            Self::Field(field) => field.id.into(),
            Self::Method(method) => method.id.into(),
        }
    }

    fn source_reference(self) -> SourceReference {
        SourceReference { source: self.source(), reference: self.id() }
    }
}

/// The same part in the left and in the right class. A side is `None` if that class lacks the part.
pub type PartPair<'c> = [Option<ClassPart<'c>>; 2];

/// The result of [`ClassComparer::compare`].
#[derive(Debug, Default)]
pub struct ClassComparison<'c> {
    /// The parts that are not equivalent.
    pub differences: Vec<PartPair<'c>>,
    /// The parts that are equivalent as far as they can be read, but are malformed on at least one side.
    pub malformed: Vec<PartPair<'c>>,
}

/// Compares classes whose parts are in any of a list of sources. Threads should share one comparer, since it
/// caches which pool entries are equal.
#[derive(Debug)]
pub struct ClassComparer<'a> {
    sources: &'a [DexFile<'a>],
    options: EquivalenceOptions,
    budget: Budget,
    matcher: ReferenceMatcher<'a>,
}

impl<'a> ClassComparer<'a> {
    /// Creates a comparer for classes whose [`SourceId`]s are indices into `sources`.
    pub fn new(sources: &'a [DexFile<'a>], options: EquivalenceOptions) -> Self {
        let budget = Budget::new(BudgetKind::Reading, sources);
        Self { sources, options, budget, matcher: ReferenceMatcher::new(sources) }
    }

    /// Returns whether [`compare`](Self::compare) finds no difference between `left` and `right`.
    pub fn are_equivalent(&self, left: &Class, right: &Class) -> Result<bool> {
        Ok(self.compare(left, right)?.differences.is_empty())
    }

    /// Returns whether two pool entries, each with its source, have the same content. Call sites have identity, so
    /// they are never equal. Fails only if the work limit is exceeded.
    pub fn are_references_equal(&self, entries: [(SourceId, Reference); 2]) -> Result<bool> {
        let pair = entries.map(|(source, reference)| SourceReference { source, reference }).into();
        let mut budget = self.budget.local();
        let equality = self.matcher.compare_all([pair], &mut budget)?;
        budget.flush().map(|()| equality == Equality::Equal)
    }

    /// Pairs the parts of `left` and `right` by name and type, and compares each pair.
    ///
    /// Fails only if the work limit is exceeded.
    pub fn compare<'c>(&self, left: &'c Class, right: &'c Class) -> Result<ClassComparison<'c>> {
        self.budget.check()?;
        let mut encoders = [(); 2].map(|()| Encoder::new(self.sources, self.options, &self.budget));
        let mut comparison = ClassComparison::default();
        for pair in self.pair_parts(left, right)? {
            match self.compare_parts(pair, &mut encoders)? {
                Equality::Different => comparison.differences.push(pair),
                Equality::EqualWhereReadable => comparison.malformed.push(pair),
                Equality::Equal => {}
            }
        }
        Ok(comparison)
    }

    /// Pairs parts with equal ids. If a class repeats a member, the n-th occurrences are paired.
    fn pair_parts<'c>(&self, left: &'c Class, right: &'c Class) -> Result<Vec<PartPair<'c>>> {
        let mut budget = self.budget.local();
        let mut pairs = Vec::with_capacity(1 + left.fields.len() + left.methods.len());
        pairs.push([left, right].map(|class| Some(ClassPart::Header(class))));

        // Both classes usually list the same members in the same order.
        let [mut left, mut right] = [left, right].map(|class| iter_members(class).peekable());
        while let (Some(left_member), Some(right_member)) = (left.peek(), right.peek())
            && let ids = (left_member.source_reference(), right_member.source_reference())
            && self.matcher.compare_all([ids], &mut budget)? != Equality::Different
        {
            pairs.push([left.next(), right.next()]);
        }

        let mut members_by_id = BTreeMap::<(Pool, Mutf8Buf), [Vec<ClassPart<'c>>; 2]>::new();
        for (side, members) in [left, right].into_iter().enumerate() {
            for member in members {
                let mut id = Mutf8Buf::default();
                // A malformed id is paired by its readable prefix; the comparison of the pair includes the id.
                _ = self.sources[member.source().index()].write_reference(member.id(), &mut id);
                budget.charge(id.as_mutf8().as_bytes().len())?;
                members_by_id.entry((member.id().pool, id)).or_default()[side].push(member);
            }
        }
        for sides in members_by_id.values() {
            let occurrences = 0..sides[0].len().max(sides[1].len());
            pairs
                .extend(occurrences.map(|index| sides.each_ref().map(|members| members.get(index).copied())));
        }
        Ok(pairs)
    }

    fn compare_parts(&self, pair: PartPair<'_>, [left, right]: &mut [Encoder<'_>; 2]) -> Result<Equality> {
        let [Some(left_part), Some(right_part)] = pair else { return Ok(Equality::Different) };
        let mut compare_in_form = |form| {
            left.encode_part(left_part, form)?;
            right.encode_part(right_part, form)?;
            left.encoding.compare(&right.encoding, &self.matcher, &mut left.budget)
        };
        match compare_in_form(Form::Stored)? {
            Equality::Different if !self.have_different_opcodes(left_part, right_part) => {
                compare_in_form(Form::Canonical)
            }
            equality => Ok(equality),
        }
    }

    /// Returns whether two methods differ in their sequence of canonical opcodes, ignoring `nop`s and payloads. This
    /// rejects most changed methods at their first difference, without the cost of a canonical encoding.
    fn have_different_opcodes(&self, left: ClassPart<'_>, right: ClassPart<'_>) -> bool {
        let iter_opcodes = |part| {
            let ClassPart::Method(method) = part else { return None };
            let mut items = self.sources[method.code_source.index()].code(method.code?).ok()?.instructions();
            let opcodes =
                std::iter::from_fn(move || items.next_undecoded().map(|item| item.opcode().canonical()));
            Some(opcodes.filter(|&opcode| opcode != Opcode::NOP))
        };
        iter_opcodes(left).zip(iter_opcodes(right)).is_some_and(|(left, right)| left.ne(right))
    }
}

fn iter_members(class: &Class) -> impl Iterator<Item = ClassPart<'_>> {
    class.fields.iter().map(ClassPart::Field).chain(class.methods.iter().map(ClassPart::Method))
}
