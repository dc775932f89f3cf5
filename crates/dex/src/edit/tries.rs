//! Flattens a body's overlapping catches into the format's sorted, disjoint tries.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use zerocopy::IntoBytes;

use crate::limits::MAX_CATCHES;
use crate::raw::TryItem;
use crate::{Body, Handler, Label, LowerError, LowerErrorKind, leb128};

/// A non-empty range of addresses with the same handlers, from [`Body::flatten_catches`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TryRange {
    /// The first covered address.
    pub start: u32,
    /// The address after the last covered one.
    pub end: u32,
    /// The handlers that can run, in the order in which they are matched.
    pub handlers: Vec<Handler>,
}

impl Body {
    /// Converts [`catches`](Self::catches) to sorted, disjoint ranges. `address` gives the address of a label.
    pub fn flatten_catches(&self, address: impl Fn(Label) -> u32) -> Result<Vec<TryRange>, LowerError> {
        let Some(first) = self.catches.first() else { return Ok(Vec::new()) };
        flatten(self, address, LowerError { origin: first.origin, kind: LowerErrorKind::TooManyHandlers })
    }
}

/// Appends the tries and their handlers to a code item, and returns the number of tries.
pub(super) fn write_tries(
    body: &Body,
    address: impl Fn(Label) -> u32,
    out: &mut Vec<u8>,
) -> Result<u16, LowerError> {
    let Some(first) = body.catches.first() else { return Ok(0) };
    let limit_error = LowerError { origin: first.origin, kind: LowerErrorKind::TooManyHandlers };
    let segments = flatten(body, address, limit_error)?;
    if segments.is_empty() {
        return Ok(0);
    }

    let mut offsets: HashMap<&[Handler], usize> = HashMap::default();
    let mut encoded = Vec::new();
    for segment in &segments {
        offsets.entry(&segment.handlers).or_insert_with(|| {
            let offset = encoded.len();
            Handler::write_all(&segment.handlers, &mut encoded);
            offset
        });
    }
    let mut list = Vec::new();
    leb128::write_unsigned(&mut list, offsets.len() as u32);

    out.resize(out.len().next_multiple_of(4), 0);
    let mut count = 0usize;
    for segment in &segments {
        let handler_off =
            u16::try_from(list.len() + offsets[&segment.handlers[..]]).map_err(|_| limit_error)?;
        // A try's length has 16 bits, so a longer range is split at instruction boundaries.
        let mut start = segment.start;
        while start < segment.end {
            let end = find_try_end(out, start, segment.end);
            let item = TryItem {
                start_addr: start.into(),
                insn_count: ((end - start) as u16).into(),
                handler_off: handler_off.into(),
            };
            out.extend_from_slice(item.as_bytes());
            (start, count) = (end, count + 1);
        }
    }
    out.extend(list.into_iter().chain(encoded));
    u16::try_from(count).map_err(|_| limit_error)
}

/// Returns the highest end address, up to `end`, of one try that begins at `start` in the code item `code`.
fn find_try_end(code: &[u8], start: u32, end: u32) -> u32 {
    let max_length = u32::from(u16::MAX);
    if end - start <= max_length {
        return end;
    }
    let mut cursor = crate::Cursor::new(code, size_of::<crate::raw::CodeHeader>() + 2 * start as usize);
    let units = cursor.read_records((end - start) as usize).unwrap_or_default();
    let starts = crate::Instructions::new(units).map(|(offset, _)| offset);
    start
        + starts
            .take_while(|&offset| offset <= max_length)
            .last()
            .filter(|&offset| offset > 0)
            .unwrap_or(max_length)
}

/// Sweeps over the boundaries of the catch ranges. Adjacent ranges with equal handlers are merged only if one
/// catch spans both, so that smali survives a round trip.
fn flatten(
    body: &Body,
    address: impl Fn(Label) -> u32,
    limit_error: LowerError,
) -> Result<Vec<TryRange>, LowerError> {
    let mut boundaries = Vec::with_capacity(2 * body.catches.len());
    for (catch_index, catch) in body.catches.iter().enumerate() {
        let (start, end) = (address(catch.start), address(catch.end));
        if end < start {
            return Err(LowerError { origin: catch.origin, kind: LowerErrorKind::InvertedTry });
        }
        if start < end {
            boundaries.extend([(start, catch_index), (end, catch_index)]);
        }
    }
    boundaries.sort_unstable();

    let (mut segments, mut active_catches, mut work) = (Vec::<TryRange>::new(), BTreeSet::new(), 0);
    let mut caught = HashSet::default();
    for pair in boundaries.windows(2) {
        let [(start, catch_index), (end, _)] = [pair[0], pair[1]];
        if !active_catches.remove(&catch_index) {
            active_catches.insert(catch_index);
        }
        if start == end || active_catches.is_empty() {
            continue;
        }
        work += active_catches.len();
        if work > MAX_CATCHES {
            return Err(limit_error);
        }
        caught.clear();
        let mut handlers = Vec::new();
        for catch in active_catches.iter().map(|&catch_index| &body.catches[catch_index]) {
            // A handler after one for the same class, or after a catch-all, can never run.
            if caught.insert(catch.ty) {
                handlers.push(Handler { ty: catch.ty, address: address(catch.handler) });
            }
            if catch.ty.is_none() {
                break;
            }
        }
        let is_spanned =
            || active_catches.iter().any(|&catch_index| address(body.catches[catch_index].start) < start);
        match segments.last_mut() {
            Some(last) if last.handlers == handlers && is_spanned() => last.end = end,
            _ => segments.push(TryRange { start, end, handlers }),
        }
    }
    Ok(segments)
}
