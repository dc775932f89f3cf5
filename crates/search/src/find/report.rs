//! Reports the matches of one query in one DEX file.

use std::cell::RefCell;
use std::ops::Range;

use dexsmith_base::LocalBudget;
use dexsmith_dex::raw::ClassDef;
use dexsmith_dex::{
    AnnotationSetOff, CodeOff, Cursor, EncodedValues, FieldIdx, Instruction, MethodIdx, ParameterSetsOff,
    Reference, Result, TypeIdx, Value,
};
use dexsmith_smali::print::{Options, Printer, RegisterNames, into_string};
use serde::Serialize;
use thread_local::ThreadLocal;

use super::matcher::HitLocation;
use super::number::LiteralBits;
use super::{Filter, MatchedFilters, Matcher, Query};
use crate::Error;

/// How much detail a search reports.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MatchDetail {
    /// Only the matching methods, without their hits.
    Methods,
    /// The matching methods, static values and annotations, each with its hits. A query that has only
    /// [`Filter::Extends`] filters reports classes instead.
    Hits,
}

/// A method, value, annotation or class that matches all the filters of a query.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Match {
    /// The class or member, as a smali reference; or a resource, or the path of an XML file.
    pub item: String,
    /// Which part of `item` matches.
    pub kind: MatchKind,
    /// The instructions, handlers or values in that part that match a filter.
    pub hits: Vec<Hit>,
}

/// The part of a class or member that matches a query.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum MatchKind {
    /// The code of a method.
    Code,
    /// The initial value of a static field.
    Value,
    /// One annotation on a class, a member or a method's parameter.
    Annotation,
    /// The supertypes of a class.
    Class,
    /// The values of a resource.
    Resource,
    /// The elements of an XML file.
    Xml,
}

/// An instruction, handler or value that matches a filter.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Hit {
    /// The address in the method's code, in code units.
    pub address: Option<u32>,
    /// The instruction, handler or value, as one line of smali.
    pub text: String,
    /// The 32-bit constant that the instruction loads, or that the value is.
    #[serde(skip)]
    pub constant: Option<i32>,
    /// The resource whose ID is `constant`, such as `@string/app_name`. Only a search of an app sets it.
    pub resource: Option<String>,
}

impl Hit {
    /// Creates a hit that is not an instruction.
    pub fn from_text(text: String) -> Self {
        Self { address: None, text, constant: None, resource: None }
    }
}

impl Matcher<'_> {
    /// Finds the matches of a search that has exactly one query. Returns each with the index of its class
    /// definition, in file order.
    pub fn find_matches(&self, detail: MatchDetail) -> Result<Vec<(usize, Match)>> {
        let [Query { filters }] = self.search.queries() else {
            return Err(Error::invalid_operation(
                "reporting matches requires a search with exactly one query",
            ));
        };
        let extends_count = filters.iter().filter(|filter| matches!(filter, Filter::Extends(_))).count();
        let printers = ThreadLocal::new();
        self.scan_classes(|class_def_indices: Range<usize>| {
            let printer = printers.get_or(|| RefCell::new(Printer::new(&self.dex, &Options::default())));
            let mut reporter =
                MatchReporter { matcher: self, printer: &mut printer.borrow_mut(), matches: Vec::new() };
            let (mut matches, mut budget) = (Vec::new(), self.budget.local());
            for class_def_index in class_def_indices {
                let class = self.dex.class_defs()[class_def_index].ty();
                if extends_count > 0
                    && self.extends_filters(self.dex.descriptor(class)?).len() < extends_count
                {
                    continue;
                }
                let result = match detail {
                    MatchDetail::Hits if extends_count == filters.len() => {
                        reporter.add_match(class.into(), MatchKind::Class, Vec::new(), &mut budget)
                    }
                    _ => reporter.report_class(class_def_index, detail, &mut budget),
                };
                result.map_err(|error| error.in_item(self.dex.item(class)))?;
                matches.extend(reporter.matches.drain(..).map(|class_match| (class_def_index, class_match)));
            }
            Ok(matches)
        })
    }
}

/// Collects and formats the matches in the classes of one task.
struct MatchReporter<'r, 'a> {
    matcher: &'r Matcher<'a>,
    printer: &'r mut Printer<'a>,
    matches: Vec<Match>,
}

impl<'a> MatchReporter<'_, 'a> {
    fn report_class(
        &mut self,
        class_def_index: usize,
        detail: MatchDetail,
        budget: &mut LocalBudget<'_>,
    ) -> Result<()> {
        let matcher = self.matcher;
        if detail == MatchDetail::Hits {
            let def = &matcher.dex.class_defs()[class_def_index];
            self.report_annotations(def, budget)?;
            self.report_static_values(def, budget)?;
        }
        matcher.for_each_matching_method(class_def_index, budget, |method, code, matched, budget| {
            if !matched.matches_any_query(matcher.search) {
                return Ok(());
            }
            let hits =
                code.filter(|_| detail == MatchDetail::Hits).map(|code| self.format_code_hits(code, budget));
            self.add_match(method.into(), MatchKind::Code, hits.transpose()?.unwrap_or_default(), budget)
        })
    }

    fn report_static_values(&mut self, def: &ClassDef, budget: &mut LocalBudget<'_>) -> Result<()> {
        let (dex, offset) = (self.matcher.dex, def.static_values_off.get());
        if offset == 0 {
            return Ok(());
        }
        let (mut cursor, fields) = (dex.cursor(offset), dex.class_data(def)?);
        let value_count = cursor.read_count()?.min(fields.counts()[0]);
        let mut values = EncodedValues::array(cursor, value_count as u32);
        for field in fields {
            let Some(value) = values.next_value()? else { break };
            let mut value_matcher = ValueMatcher::new(self.matcher, def);
            value.walk(budget, |token| value_matcher.match_token(token))?;
            if let Some(tokens) = value_matcher.finish()? {
                let hits = self.format_value_hits("", &tokens, budget)?;
                self.add_match(FieldIdx(field?.index).into(), MatchKind::Value, hits, budget)?;
            }
        }
        Ok(())
    }

    fn report_annotations(&mut self, def: &ClassDef, budget: &mut LocalBudget<'_>) -> Result<()> {
        let dex = self.matcher.dex;
        let directory = dex.directory(def)?;
        self.report_annotation_set(def, def.ty().into(), directory.class, budget)?;
        for entry in directory.fields {
            let set = AnnotationSetOff::new(entry.annotations_off.get());
            self.report_annotation_set(def, FieldIdx(entry.member_idx.get()).into(), set, budget)?;
        }
        for entry in directory.methods {
            let set = AnnotationSetOff::new(entry.annotations_off.get());
            self.report_annotation_set(def, MethodIdx(entry.member_idx.get()).into(), set, budget)?;
        }
        for entry in directory.parameters {
            let sets = dex.parameter_sets(ParameterSetsOff::new(entry.annotations_off.get()))?;
            budget.charge(size_of_val(entry))?;
            for set in sets {
                self.report_annotation_set(def, MethodIdx(entry.member_idx.get()).into(), set, budget)?;
            }
        }
        Ok(())
    }

    /// Reports each matching annotation in `set` as a match of `item`, which is the class `def` or its member.
    fn report_annotation_set(
        &mut self,
        def: &ClassDef,
        item: Reference,
        set: Option<AnnotationSetOff>,
        budget: &mut LocalBudget<'_>,
    ) -> Result<()> {
        let dex = self.matcher.dex;
        let offsets = dex.annotation_set(set)?;
        budget.charge(4 + 4 * offsets.size_hint().1.unwrap_or(0))?;
        for offset in offsets {
            let (annotation, mut value_matcher) =
                (dex.annotation(offset)?, ValueMatcher::new(self.matcher, def));
            value_matcher.match_token(Value::Type(annotation.ty));
            annotation.elements.walk(budget, |token| value_matcher.match_token(token))?;
            if let Some(mut tokens) = value_matcher.finish()? {
                let type_name =
                    self.format_text("", budget, |printer, out| printer.print_reference(annotation.ty, out))?;
                tokens.retain(|&token| token != Value::Type(annotation.ty));
                let mut hits = self.format_value_hits(&format!("{type_name} "), &tokens, budget)?;
                if hits.is_empty() {
                    hits.push(Hit::from_text(type_name));
                }
                self.add_match(item, MatchKind::Annotation, hits, budget)?;
            }
        }
        Ok(())
    }

    fn add_match(
        &mut self,
        item: Reference,
        kind: MatchKind,
        hits: Vec<Hit>,
        budget: &mut LocalBudget<'_>,
    ) -> Result<()> {
        let item = self.format_text("", budget, |printer, out| printer.print_reference(item, out))?;
        self.matches.push(Match { item, kind, hits });
        Ok(())
    }

    fn format_code_hits(&mut self, code: CodeOff, budget: &mut LocalBudget<'_>) -> Result<Vec<Hit>> {
        let (code, mut locations) = (self.matcher.dex.code(code)?, Vec::new());
        self.matcher
            .for_each_hit(&code, budget, |address, location, _| locations.push((address, location)))?;
        locations.sort_unstable();
        locations.dedup();
        let format_hit = |(address, location): (u32, HitLocation)| {
            let text = self.format_text("", budget, |printer, out| match location {
                HitLocation::Handler(ty) => {
                    out.extend(b".catch ");
                    printer.print_reference(ty, out)
                }
                HitLocation::Instruction => match Instruction::decode(&code.units()[address as usize..]) {
                    Some(instruction) => {
                        printer.print_instruction(&instruction, address, RegisterNames::for_code(&code), out)
                    }
                    None => {
                        out.extend(b"(a malformed instruction)");
                        Ok(())
                    }
                },
            })?;
            let instruction =
                Instruction::decode(&code.units()[(address as usize).min(code.units().len())..]);
            let constant = match instruction.as_ref().and_then(LiteralBits::from_instruction) {
                Some(LiteralBits::Narrow(constant)) if location == HitLocation::Instruction => Some(constant),
                _ => None,
            };
            Ok(Hit { address: Some(address), constant, ..Hit::from_text(text) })
        };
        locations.into_iter().map(format_hit).collect()
    }

    fn format_value_hits(
        &mut self,
        prefix: &str,
        tokens: &[Value],
        budget: &mut LocalBudget<'_>,
    ) -> Result<Vec<Hit>> {
        let format_hit = |token: &Value| {
            let text = self.format_text(prefix, budget, |printer, out| match token.reference() {
                Some(reference) => printer.print_reference(reference, out),
                None => {
                    let mut encoded = Vec::new();
                    token.write(&mut encoded);
                    printer.print_value(Cursor::new(&encoded, 0), out)
                }
            })?;
            let constant = if let &Value::Int(constant) = token { Some(constant) } else { None };
            Ok(Hit { constant, ..Hit::from_text(text) })
        };
        tokens.iter().map(format_hit).collect()
    }

    /// Returns `prefix` followed by the output of `write`, and charges `budget` for its length.
    fn format_text(
        &mut self,
        prefix: &str,
        budget: &mut LocalBudget<'_>,
        write: impl FnOnce(&mut Printer<'a>, &mut Vec<u8>) -> Result<()>,
    ) -> Result<String> {
        let mut text = prefix.as_bytes().to_vec();
        write(self.printer, &mut text)?;
        budget.charge(size_of::<Match>() + text.len())?;
        Ok(into_string(text))
    }
}

/// Matches the tokens of one static value or annotation in `class`.
struct ValueMatcher<'r, 'a> {
    matcher: &'r Matcher<'a>,
    class: TypeIdx,
    matched_filters: MatchedFilters,
    matched_tokens: Vec<Value>,
}

impl<'r, 'a> ValueMatcher<'r, 'a> {
    fn new(matcher: &'r Matcher<'a>, def: &ClassDef) -> Self {
        Self {
            matcher,
            class: def.ty(),
            matched_filters: MatchedFilters::default(),
            matched_tokens: Vec::new(),
        }
    }

    #[inline]
    fn match_token(&mut self, token: Value) {
        let mut is_hit = false;
        self.matcher.pool_matches.for_each_value_match(self.matcher.search, token, |id| {
            self.matched_filters.insert(id);
            is_hit = true;
        });
        self.matched_tokens.extend(is_hit.then_some(token));
    }

    /// Returns the tokens that matched a filter, if they and the class together match the whole query.
    #[inline]
    fn finish(mut self) -> Result<Option<Vec<Value>>> {
        if self.matched_tokens.is_empty() {
            return Ok(None);
        }
        for &id in self.matcher.extends_filters(self.matcher.dex.descriptor(self.class)?) {
            self.matched_filters.insert(id);
        }
        Ok(self.matched_filters.matches_any_query(self.matcher.search).then_some(self.matched_tokens))
    }
}
