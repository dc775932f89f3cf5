//! Sorts classes and their members in the order that the format requires.

use std::borrow::Cow;

use rayon::prelude::*;

use super::LinkContext;
use crate::{Class, Error, Field, Method, Pool, Result, TypeIdx};

/// Returns `classes` with supertypes before subtypes, and with each class's members in class data order.
pub(super) fn sort_classes<'c>(link: &LinkContext<'_>, classes: &'c [Class]) -> Result<Vec<Cow<'c, Class>>> {
    let order = sort_supertypes_first(link, classes)?;
    Ok(order.into_par_iter().map(|class_index| sort_members(link, &classes[class_index])).collect())
}

fn sort_members<'c>(link: &LinkContext<'_>, class: &'c Class) -> Cow<'c, Class> {
    let field_key = |field: &Field| (!field.is_static(), link.pools.map(field.source, field.id).ok());
    let method_key = |method: &Method| (!method.is_direct, link.pools.map(method.source, method.id).ok());
    if class.fields.is_sorted_by_key(field_key) && class.methods.is_sorted_by_key(method_key) {
        return Cow::Borrowed(class);
    }
    let mut sorted = class.clone();
    sorted.fields.sort_by_key(field_key);
    sorted.methods.sort_by_key(method_key);
    Cow::Owned(sorted)
}

/// A depth-first topological sort, which preserves an order that is valid already. Cycles are left for the
/// verifier to report.
fn sort_supertypes_first(link: &LinkContext<'_>, classes: &[Class]) -> Result<Vec<usize>> {
    let mut class_index_by_type = vec![None; link.pools.rows[Pool::Type].len()];
    for (class_index, class) in classes.iter().enumerate() {
        if class_index_by_type[link.pools.map(class.source, class.ty)?.index()]
            .replace(class_index as u32)
            .is_some()
        {
            return Err(
                Error::malformed("the class is defined twice").in_item(link.dex(class.source).item(class.ty))
            );
        }
    }

    enum Step {
        Enter(usize),
        Emit(usize),
    }
    let mut order = Vec::with_capacity(classes.len());
    let mut entered = vec![false; classes.len()];
    let mut steps: Vec<_> = (0..classes.len()).rev().map(Step::Enter).collect();
    while let Some(step) = steps.pop() {
        match step {
            Step::Emit(class_index) => order.push(class_index),
            Step::Enter(class_index) if std::mem::replace(&mut entered[class_index], true) => {}
            Step::Enter(class_index) => {
                let class = &classes[class_index];
                let interfaces = link.dex(class.source).type_list(class.interfaces)?;
                link.budget.charge_if_large(2 * interfaces.len())?;
                steps.push(Step::Emit(class_index));
                for supertype in interfaces.iter().rev().chain(class.superclass) {
                    let supertype: TypeIdx = link.pools.map(class.source, supertype)?;
                    steps.extend(
                        class_index_by_type[supertype.index()]
                            .map(|class_index| Step::Enter(class_index as usize)),
                    );
                }
            }
        }
    }
    Ok(order)
}
