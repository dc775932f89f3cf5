//! An immutable snapshot of an app's code, and lookups in it.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use dexsmith_base::{Budget, InFile};
use dexsmith_dex::{DexFile, Mutf8, StringIdx};
use dexsmith_smali::print::{Options, Printer};
use foldhash::HashSet;
use rayon::prelude::*;
use self_cell::self_cell;

use super::{Class, Field, Method};
use crate::{App, Result, Selector};
use dexsmith_analysis::Program as ProgramIndex;
use dexsmith_analysis::{ClassDefLocation, Dex};
use dexsmith_search::ItemKind;
use dexsmith_search::find_callees;

/// The approximate size of a member in a file, including its pool row.
const BYTES_PER_MEMBER: usize = 12;

self_cell! {
    struct Opened {
        owner: Arc<App>,
        #[covariant]
        dependent: ProgramIndex,
    }
}

/// A printer for each DEX. They are retained because each caches formatted names.
type Printers<'a> = Vec<Mutex<Printer<'a>>>;

self_cell! {
    struct Shared {
        owner: Opened,
        #[not_covariant]
        dependent: Printers,
    }
}

/// The classes that Android loads from an app. Cloning only increments a reference count.
#[derive(Clone)]
pub struct Program(Arc<Shared>);

impl App {
    /// Returns a snapshot of the app's current code.
    pub fn program(&self) -> Result<Program> {
        // Inflated first, so that the clone shares the DEX files with this app.
        self.dex_entries.par_iter().with_max_len(1).for_each(|entry| _ = self.cache_content(entry));
        Program::new(Arc::new(self.clone()))
    }
}

impl Program {
    /// Like [`App::program`], but the inflated DEX files are also cached for the other users of `app`.
    pub fn new(app: Arc<App>) -> Result<Self> {
        let opened = Opened::try_new(app, |app| app.load_program())?;
        Ok(Self(Arc::new(Shared::new(opened, |opened| {
            let files = opened.borrow_dependent().files().iter();
            files.map(|file| Printer::new(file, &Options::default()).into()).collect()
        }))))
    }

    /// The app at the time of the snapshot.
    pub fn app(&self) -> &Arc<App> {
        self.0.borrow_owner().borrow_owner()
    }

    /// Returns a low-level reader for each DEX, in load order.
    pub fn files(&self) -> &[DexFile<'_>] {
        self.index().files()
    }

    /// Returns the methods that the selected methods invoke, as smali references. Each is listed once, in order of
    /// first use.
    pub fn callees(&self, method: &Selector) -> Result<Vec<String>> {
        find_callees(self.index(), method)
    }

    pub(crate) fn index(&self) -> &ProgramIndex<'_> {
        self.0.borrow_owner().borrow_dependent()
    }

    /// The classes that `selector` names, or all of them, in file order.
    pub fn classes(&self, selector: Option<&Selector>) -> impl Iterator<Item = Result<Class>> + use<> {
        let is_selected = |location: &ClassDefLocation| {
            let file = &self.index().files()[location.dex_index];
            let descriptor = file.descriptor(file.class_defs()[location.class_def_index].ty());
            selector.is_none_or(|selector| descriptor.is_ok_and(|name| selector.matches_class(name)))
        };
        self.read_classes(self.find_candidate_classes(selector).into_iter().filter(is_selected).collect())
    }

    /// The methods that `selector` selects, or all of them, in file order.
    pub fn methods(&self, selector: Option<&Selector>) -> impl Iterator<Item = Result<Method>> + use<> {
        self.select_members(selector, Class::methods, Method::is_selected_by)
    }

    /// The fields that `selector` selects, or all of them, in file order.
    pub fn fields(&self, selector: Option<&Selector>) -> impl Iterator<Item = Result<Field>> + use<> {
        self.select_members(selector, Class::fields, Field::is_selected_by)
    }

    /// Returns the only class that `selector` matches. The error suggests similar names if there is no match,
    /// and lists the matches if there are several.
    pub fn class(&self, selector: &Selector) -> Result<Class> {
        self.expect_one(self.classes(Some(selector)), selector, ItemKind::Class, Class::reference)
    }

    /// The one method that `selector` selects.
    pub fn method(&self, selector: &Selector) -> Result<Method> {
        self.expect_one(self.methods(Some(selector)), selector, ItemKind::Method, Method::reference)
    }

    /// The one field that `selector` selects.
    pub fn field(&self, selector: &Selector) -> Result<Field> {
        self.expect_one(self.fields(Some(selector)), selector, ItemKind::Field, Field::reference)
    }

    /// Returns the distinct strings of all DEX files, in file order.
    pub fn strings(&self) -> Result<Vec<Mutf8<'_>>> {
        let (mut strings, mut seen) = (Vec::new(), HashSet::default());
        for dex in self.index().dexes() {
            let budget = Budget::for_reading(dex.file);
            let mut local_budget = budget.local();
            let add = |index| {
                let string = dex.file.string(index)?;
                strings.extend(seen.insert(string).then_some(string));
                local_budget.charge(string.as_bytes().len())
            };
            dex.file.indices::<StringIdx>().try_for_each(add).in_file(&dex.path)?;
        }
        Ok(strings)
    }

    /// Returns the text that `write` produces with the printer of the DEX at `dex_index`.
    pub(super) fn print(
        &self,
        dex_index: usize,
        write: impl FnOnce(&mut Printer<'_>, &mut Vec<u8>) -> dexsmith_dex::Result<()>,
    ) -> dexsmith_dex::Result<String> {
        let mut text = Vec::with_capacity(128);
        self.0.with_dependent(|_, printers| {
            let mut printer = printers[dex_index].lock().unwrap_or_else(PoisonError::into_inner);
            let result = write(&mut printer, &mut text);
            // The text already contains each warning as a comment.
            printer.take_warnings();
            result
        })?;
        Ok(dexsmith_smali::print::into_string(text))
    }

    /// Reads `classes` lazily under a budget, since all classes of a malicious file may share one large
    /// member list.
    fn read_classes(&self, classes: Vec<ClassDefLocation>) -> impl Iterator<Item = Result<Class>> + use<> {
        let (program, budgets) =
            (self.clone(), Vec::from_iter(self.index().files().iter().map(Budget::for_reading)));
        classes.into_iter().map(move |location| {
            let Dex { file, path, .. } = &program.index().dexes()[location.dex_index];
            let members = file
                .class_data(&file.class_defs()[location.class_def_index])
                .map(|data| data.counts().iter().sum());
            budgets[location.dex_index].charge(BYTES_PER_MEMBER * members.unwrap_or(0)).in_file(path)?;
            Class::read(&program, location)
        })
    }

    fn find_candidate_classes(&self, selector: Option<&Selector>) -> Vec<ClassDefLocation> {
        let all = || self.index().classes().iter().map(|&(_, location)| location).collect();
        selector.map_or_else(all, |selector| selector.find_candidate_classes(self.index()))
    }

    fn select_members<T, I: Iterator<Item = T>, F: Fn(&Class) -> I>(
        &self,
        selector: Option<&Selector>,
        iter_members: F,
        is_selected: fn(&T, &Selector) -> bool,
    ) -> impl Iterator<Item = Result<T>> + use<T, I, F> {
        let selector = selector.cloned();
        let members =
            self.read_classes(self.find_candidate_classes(selector.as_ref())).flat_map(move |class| {
                let members = class.as_ref().ok().map(&iter_members).into_iter().flatten();
                members.map(Ok).chain(class.err().map(Err))
            });
        members.filter(move |member| match (member, &selector) {
            (Ok(member), Some(selector)) => is_selected(member, selector),
            _ => true,
        })
    }

    fn expect_one<T>(
        &self,
        matches: impl Iterator<Item = Result<T>>,
        selector: &Selector,
        kind: ItemKind,
        name: fn(&T) -> Result<String>,
    ) -> Result<T> {
        match matches.collect::<Result<Vec<_>>>()? {
            matches if matches.is_empty() => Err(selector.create_not_found_error(self.index(), kind)),
            matches => selector.expect_single_match(matches, kind, |item| name(item).unwrap_or_default()),
        }
    }
}

/// Two programs are equal if one is a clone of the other.
impl PartialEq for Program {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Program {}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Program").field(&self.app().name()).finish()
    }
}
