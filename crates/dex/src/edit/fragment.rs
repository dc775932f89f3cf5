//! A container for new pool entries and items, which the linker reads as a source.

use std::hash::{BuildHasher, Hash};
use std::num::NonZeroU32;
use std::ops::Range;

use foldhash::fast::FixedState;
use hashbrown::HashTable;
use zerocopy::{Immutable, IntoBytes};

use crate::raw::{self, CodeHeader, Header, MapItem, Section, Span, U32};
use crate::{
    AnnotationOff, AnnotationSetOff, CallSiteIdx, CodeOff, Cursor, DexFile, Error, FieldId, FieldIdx,
    Lowering, MethodHandle, MethodHandleIdx, MethodId, MethodIdx, Mutf8, Overflow, ParameterSetsOff, PerPool,
    Pool, ProtoIdx, Result, StringIdx, TypeIdx, TypeListOff, ValueOff, Version, Visibility, descriptor,
    leb128,
};

/// Collects new pool entries and items, as ordinary DEX bytes with unsorted pools.
///
/// Once finished, it is read by the same views as any file, and is an ordinary source for the linker. Classes
/// are not stored in it: they are [`Class`](crate::Class) values that refer to it. Lists that the format
/// requires to be sorted, such as an annotation's elements, may be in any order here.
#[derive(Debug, Clone)]
pub struct Fragment {
    bytes: Vec<u8>,
    /// For each string, the offset of its data item and the byte range of its text.
    strings: Vec<(u32, Range<u32>)>,
    string_table: HashTable<(u32, u32)>,
    interned_text_bytes: usize,
    /// For each string, the type that it describes.
    type_of_string: Vec<Option<TypeIdx>>,
    types: Vec<StringIdx>,
    protos: Vec<raw::ProtoId>,
    proto_table: HashTable<(u32, u32)>,
    fields: RowInterner<FieldId>,
    methods: RowInterner<MethodId>,
    method_handles: RowInterner<MethodHandle>,
    call_sites: Vec<U32>,
    verbatim: Vec<(CodeOff, Vec<Range<u32>>)>,
}

/// A snapshot of a fragment's pool sizes. See [`Fragment::finish_at`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Checkpoint(PerPool<usize>);

/// A finished fragment.
#[derive(Debug, Clone)]
pub struct FragmentFile {
    bytes: Vec<u8>,
    verbatim: Vec<(CodeOff, Vec<Range<u32>>)>,
}

impl FragmentFile {
    /// Reads the fragment. Its pools are not sorted, and it has no class definitions.
    pub fn dex(&self) -> DexFile<'_> {
        let mut dex = DexFile::parse_lenient(&self.bytes, 0).expect("a fragment starts with a header");
        dex.verbatim = &self.verbatim;
        dex
    }
}

impl Default for Fragment {
    fn default() -> Self {
        Self {
            bytes: vec![0; size_of::<Header>()],
            strings: Vec::new(),
            string_table: HashTable::new(),
            interned_text_bytes: 0,
            type_of_string: Vec::new(),
            types: Vec::new(),
            protos: Vec::new(),
            proto_table: HashTable::new(),
            fields: RowInterner::default(),
            methods: RowInterner::default(),
            method_handles: RowInterner::default(),
            call_sites: Vec::new(),
            verbatim: Vec::new(),
        }
    }
}

impl Fragment {
    /// Interns a string.
    pub fn intern_string(&mut self, text: Mutf8<'_>) -> StringIdx {
        self.interned_text_bytes += size_of::<StringIdx>() + text.as_bytes().len();
        let next = self.strings.len() as u32;
        let (bytes, strings) = (&self.bytes, &self.strings);
        let index = intern(&mut self.string_table, text.as_bytes(), next, |row_index| {
            let (_, range) = &strings[row_index];
            &bytes[range.start as usize..range.end as usize] == text.as_bytes()
        });
        if index == next {
            let item = self.bytes.len() as u32;
            leb128::write_unsigned(&mut self.bytes, text.len_utf16() as u32);
            let start = self.bytes.len() as u32;
            self.bytes.extend_from_slice(text.as_bytes());
            self.strings.push((item, start..self.bytes.len() as u32));
            self.type_of_string.push(None);
            self.bytes.push(0);
        }
        StringIdx(index)
    }

    /// The work done so far, in bytes: the fragment's size plus the size of every interned string, including
    /// duplicates.
    pub fn work_done(&self) -> usize {
        self.interned_text_bytes + self.bytes.len()
    }

    /// The text of a string that this fragment has interned.
    pub fn string(&self, string: StringIdx) -> Mutf8<'_> {
        let (_, range) = &self.strings[string.index()];
        Mutf8::new(&self.bytes[range.start as usize..range.end as usize])
    }

    /// The descriptor of a type that this fragment has interned.
    pub fn descriptor(&self, ty: TypeIdx) -> Mutf8<'_> {
        self.string(self.types[ty.index()])
    }

    /// Interns a type. The descriptor is not checked.
    pub fn intern_type(&mut self, descriptor: Mutf8<'_>) -> TypeIdx {
        let string = self.intern_string(descriptor);
        *self.type_of_string[string.index()].get_or_insert_with(|| {
            self.types.push(string);
            TypeIdx(self.types.len() as u32 - 1)
        })
    }

    /// Interns a prototype and its shorty.
    pub fn intern_proto(&mut self, return_type: TypeIdx, parameters: &[TypeIdx]) -> ProtoIdx {
        let next = self.protos.len() as u32;
        let (bytes, protos) = (&self.bytes, &self.protos);
        let index = intern(&mut self.proto_table, (return_type, parameters), next, |row_index| {
            let stored: &[raw::U16] = match protos[row_index].parameters_off.get() {
                0 => &[],
                offset => Cursor::new(bytes, offset as usize).read_list().unwrap_or_default(),
            };
            protos[row_index].return_type_idx.get() == return_type.0
                && stored.iter().map(|ty| TypeIdx(ty.get().into())).eq(parameters.iter().copied())
        });
        if index == next {
            let types = std::iter::once(&return_type).chain(parameters);
            let shorty: Vec<u8> = types.map(|&ty| descriptor::shorty(self.descriptor(ty))).collect();
            let row = raw::ProtoId {
                shorty_idx: self.intern_string(Mutf8::new(&shorty)).0.into(),
                return_type_idx: return_type.0.into(),
                parameters_off: self.add_type_list(parameters).map_or(0, TypeListOff::get).into(),
            };
            self.protos.push(row);
        }
        ProtoIdx(index)
    }

    /// The shorty of a prototype that this fragment has interned.
    pub fn shorty(&self, proto: ProtoIdx) -> Mutf8<'_> {
        self.string(StringIdx(self.protos[proto.index()].shorty_idx.get()))
    }

    /// The row of a field that this fragment has interned.
    pub fn field_id(&self, field: FieldIdx) -> FieldId {
        self.fields.rows[field.index()]
    }

    /// Interns a field.
    pub fn intern_field(&mut self, field: FieldId) -> FieldIdx {
        FieldIdx(self.fields.intern(field))
    }

    /// Interns a method.
    pub fn intern_method(&mut self, method: MethodId) -> MethodIdx {
        MethodIdx(self.methods.intern(method))
    }

    /// Interns a method handle.
    pub fn intern_method_handle(&mut self, handle: MethodHandle) -> MethodHandleIdx {
        MethodHandleIdx(self.method_handles.intern(handle))
    }

    /// Replaces the method handle at `old` with `new`, for all existing uses.
    pub fn replace_method_handle(&mut self, old: MethodHandleIdx, new: MethodHandle) {
        self.method_handles.rows[old.index()] = new;
    }

    /// Adds a call site with `count` encoded `values`. Call sites have identity, so they are never
    /// deduplicated.
    pub fn add_call_site(&mut self, count: u32, values: &[u8]) -> CallSiteIdx {
        self.call_sites.push((self.bytes.len() as u32).into());
        leb128::write_unsigned(&mut self.bytes, count);
        self.bytes.extend_from_slice(values);
        CallSiteIdx(self.call_sites.len() as u32 - 1)
    }

    /// Adds a list of types, unless it is empty.
    pub fn add_type_list(&mut self, types: &[TypeIdx]) -> Option<TypeListOff> {
        (!types.is_empty())
            .then(|| self.append_list(types.iter().map(|ty| raw::U16::new(ty.0 as u16))).into())
    }

    /// Adds one encoded value, such as a static field's.
    pub fn add_value(&mut self, encoded: &[u8]) -> ValueOff {
        let offset = self.end_offset();
        self.bytes.extend_from_slice(encoded);
        offset.into()
    }

    /// Adds an annotation of `count` encoded `elements`, each a LEB128 string index and a value.
    pub fn add_annotation(
        &mut self,
        visibility: Visibility,
        ty: TypeIdx,
        count: u32,
        elements: &[u8],
    ) -> AnnotationOff {
        let offset = self.end_offset();
        self.bytes.push(visibility as u8);
        leb128::write_unsigned(&mut self.bytes, ty.0);
        leb128::write_unsigned(&mut self.bytes, count);
        self.bytes.extend_from_slice(elements);
        offset.into()
    }

    /// Adds a set of annotations, unless it is empty.
    pub fn add_annotation_set(&mut self, annotations: &[AnnotationOff]) -> Option<AnnotationSetOff> {
        (!annotations.is_empty())
            .then(|| self.append_list(annotations.iter().map(|item| U32::new(item.get()))).into())
    }

    /// Adds each parameter's set of annotations, unless none has one.
    pub fn add_parameter_sets(&mut self, sets: &[Option<AnnotationSetOff>]) -> Option<ParameterSetsOff> {
        let offsets = sets.iter().map(|set| U32::new(set.map_or(0, AnnotationSetOff::get)));
        sets.iter().any(Option::is_some).then(|| self.append_list(offsets).into())
    }

    /// Adds the code that `lowering` last lowered, with its debug info.
    pub fn add_code(&mut self, lowering: &Lowering) -> CodeOff {
        let debug = if lowering.debug.is_empty() { 0 } else { self.end_offset().get() };
        self.bytes.extend_from_slice(&lowering.debug);
        let offset = self.end_offset();
        self.bytes.extend_from_slice(&lowering.code);
        let field = offset.get() as usize + std::mem::offset_of!(CodeHeader, debug_info_off);
        self.bytes[field..field + 4].copy_from_slice(&debug.to_le_bytes());
        if !lowering.verbatim.is_empty() {
            self.verbatim.push((offset.into(), lowering.verbatim.clone()));
        }
        offset.into()
    }

    pub(super) fn cursor(&self, offset: u32) -> Cursor<'_> {
        Cursor::new(&self.bytes, offset as usize)
    }

    fn end_offset(&self) -> NonZeroU32 {
        NonZeroU32::new(self.bytes.len() as u32).unwrap_or(NonZeroU32::MAX)
    }

    fn append_list<T: IntoBytes + Immutable>(
        &mut self,
        entries: impl ExactSizeIterator<Item = T>,
    ) -> NonZeroU32 {
        let offset = self.end_offset();
        self.bytes.extend_from_slice(&(entries.len() as u32).to_le_bytes());
        entries.for_each(|entry| self.bytes.extend_from_slice(entry.as_bytes()));
        offset
    }

    /// The number of entries in a pool.
    pub fn count(&self, pool: Pool) -> usize {
        match pool {
            Pool::String => self.strings.len(),
            Pool::Type => self.types.len(),
            Pool::Proto => self.protos.len(),
            Pool::Field => self.fields.rows.len(),
            Pool::Method => self.methods.rows.len(),
            Pool::MethodHandle => self.method_handles.rows.len(),
            Pool::CallSite => self.call_sites.len(),
        }
    }

    /// Whether every index still fits in 16 bits, and the size is well within 32-bit offsets. If not, the
    /// last addition must move to a new fragment. Only the string pool may exceed the limit, at the cost of
    /// `const-string/jumbo` instructions that the linked file may not need.
    pub fn is_within_limits(&self) -> bool {
        self.bytes.len() < 1 << 30
            && Pool::ALL.into_iter().all(|pool| self.count(pool) <= pool.limit().min(1 << 16))
    }

    /// Records the current pool sizes, for [`finish_at`](Self::finish_at).
    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint(PerPool::from_fn(|pool| self.count(pool)))
    }

    /// Finishes the fragment. Fails if a pool has overflowed.
    pub fn finish(self) -> Result<FragmentFile> {
        let checkpoint = self.checkpoint();
        self.finish_at(checkpoint)
    }

    /// Finishes the fragment without the pool entries that were added since the checkpoint.
    pub fn finish_at(self, Checkpoint(counts): Checkpoint) -> Result<FragmentFile> {
        if let Some(overflow) = Overflow::find(|pool| counts[pool]) {
            return Err(overflow.into());
        }
        let mut bytes = self.bytes;
        let out = &mut bytes;
        let mut header = Header {
            magic: Version::V035.magic(),
            endian_tag: raw::ENDIAN_TAG.into(),
            string_ids: append_table(
                out,
                self.strings.iter().map(|(item, _)| U32::new(*item)),
                counts[Pool::String],
            ),
            type_ids: append_table(
                out,
                self.types.iter().map(|string| U32::new(string.0)),
                counts[Pool::Type],
            ),
            proto_ids: append_table(out, self.protos.into_iter(), counts[Pool::Proto]),
            field_ids: append_table(
                out,
                self.fields.rows.into_iter().map(raw::FieldId::from),
                counts[Pool::Field],
            ),
            method_ids: append_table(
                out,
                self.methods.rows.into_iter().map(raw::MethodId::from),
                counts[Pool::Method],
            ),
            ..Header::default()
        };
        let handles = self.method_handles.rows.into_iter().map(raw::MethodHandle::from);
        let map = [
            MapItem::new(Section::MethodHandles, append_table(out, handles, counts[Pool::MethodHandle])),
            MapItem::new(
                Section::CallSiteIds,
                append_table(out, self.call_sites.into_iter(), counts[Pool::CallSite]),
            ),
        ];
        header.map_off = (bytes.len() as u32).into();
        bytes.extend_from_slice(&(map.len() as u32).to_le_bytes());
        bytes.extend_from_slice(map.as_bytes());
        header.file_size =
            u32::try_from(bytes.len()).map_err(|_| Error::malformed("the new code exceeds 4 GiB"))?.into();
        bytes[..size_of::<Header>()].copy_from_slice(header.as_bytes());
        Ok(FragmentFile { bytes, verbatim: self.verbatim })
    }
}

fn append_table<T: IntoBytes + Immutable>(
    out: &mut Vec<u8>,
    rows: impl Iterator<Item = T>,
    count: usize,
) -> Span {
    let span = Span { size: (count as u32).into(), offset: (out.len() as u32).into() };
    out.reserve(count * size_of::<T>());
    rows.take(count).for_each(|row| out.extend_from_slice(row.as_bytes()));
    span
}

/// Looks up `key` in `table`, whose entries are pairs of a hash and a row index, and returns its row index.
/// If it is absent, inserts it with the index `next`. `is_row` tests whether a row equals `key`.
#[inline]
fn intern(
    table: &mut HashTable<(u32, u32)>,
    key: impl Hash,
    next: u32,
    is_row: impl Fn(usize) -> bool,
) -> u32 {
    static HASHER: std::sync::LazyLock<FixedState> = std::sync::LazyLock::new(|| {
        // The seed is random for each process, so that no input can be crafted to collide.
        FixedState::with_seed(foldhash::fast::RandomState::default().hash_one(0))
    });
    let hash = HASHER.hash_one(key) as u32;
    let widen_hash = |hash: u32| u64::from(hash) << 32 | u64::from(hash);
    let is_match = |&(stored_hash, row): &(u32, u32)| stored_hash == hash && is_row(row as usize);
    table
        .entry(widen_hash(hash), is_match, |&(stored_hash, _)| widen_hash(stored_hash))
        .or_insert((hash, next))
        .get()
        .1
}

/// A pool that uses each row as its own key.
#[derive(Debug, Clone)]
struct RowInterner<T> {
    rows: Vec<T>,
    table: HashTable<(u32, u32)>,
}

impl<T> Default for RowInterner<T> {
    fn default() -> Self {
        Self { rows: Vec::new(), table: HashTable::new() }
    }
}

impl<T: Copy + Eq + Hash> RowInterner<T> {
    fn intern(&mut self, row: T) -> u32 {
        let next = self.rows.len() as u32;
        let index = intern(&mut self.table, row, next, |row_index| self.rows[row_index] == row);
        if index == next {
            self.rows.push(row);
        }
        index
    }
}
