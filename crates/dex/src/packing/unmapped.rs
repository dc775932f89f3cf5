//! The bytes of a DEX that belong to no section, and their location in a rewritten file.

use std::ops::Range;

use zerocopy::FromBytes;

use crate::raw::{ContainerHeader, Header, Span};
use crate::{DexFile, Error, Result, Version};

/// The bytes of a DEX that no section of its map contains, such as a packer's payload or link data.
///
/// A rewritten file has them after its map, the only location where Android accepts them. The bytes that followed
/// the last section come last, so they keep their distance from the end of the file and of the data range.
#[derive(Debug, Clone, Default)]
pub struct UnmappedData {
    /// The content of `ranges`, each at a multiple of 4.
    bytes: Vec<u8>,
    ranges: Vec<Range<usize>>,
    /// The link data, as a range of `bytes`.
    link: Option<Range<usize>>,
    /// The length of the prefix of `bytes` that the header's data range covers.
    covered_length: usize,
}

impl UnmappedData {
    /// Copies the link data and the `gaps` of `dex`, which ends at `end`.
    pub(super) fn collect(dex: &DexFile<'_>, gaps: &[Range<usize>], end: usize) -> Self {
        let (link, data_end) = (to_range(dex.header().link), to_range(dex.header().data).end);
        let link = Some(link)
            .filter(|link| !link.is_empty() && link.start >= dex.header_offset() && link.end <= end);
        let contains_link = |range: &Range<usize>| {
            link.as_ref().is_some_and(|link| range.start <= link.start && link.end <= range.end)
        };
        let separate_link = link.clone().filter(|_| !gaps.iter().any(contains_link));
        let mut unmapped = Self::default();
        for range in separate_link.into_iter().chain(gaps.iter().cloned()) {
            let start = unmapped.bytes.len().next_multiple_of(4);
            unmapped.bytes.resize(start, 0);
            unmapped.bytes.extend_from_slice(&dex.bytes()[range.clone()]);
            if let Some(link) = link.as_ref().filter(|_| contains_link(&range)) {
                unmapped.link = Some(start + (link.start - range.start)..start + (link.end - range.start));
            }
            unmapped.covered_length = start + (data_end.clamp(range.start, range.end) - range.start);
            unmapped.ranges.push(range);
        }
        unmapped
    }

    /// Creates unmapped data that consists of `link_data`.
    pub(crate) fn from_link_data(link_data: &[u8]) -> Self {
        let link = Some(0..link_data.len()).filter(|link| !link.is_empty());
        Self { bytes: link_data.to_vec(), ranges: Vec::from_iter(link.clone()), link, covered_length: 0 }
    }

    /// Returns true if every byte of the DEX belongs to a section or is padding.
    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty()
    }

    /// The number of unmapped bytes.
    pub fn len(&self) -> usize {
        self.ranges.iter().map(Range::len).sum()
    }

    /// The ranges of the original file that the bytes come from.
    pub fn ranges(&self) -> &[Range<usize>] {
        &self.ranges
    }

    /// Returns true if `other` has the same bytes and link data, wherever they were in its file.
    pub fn has_same_content(&self, other: &Self) -> bool {
        self.bytes == other.bytes && self.link == other.link
    }

    /// Appends the bytes to `dex`, whose header is at `header_offset` in its container, and updates the header's
    /// sizes and link data. The checksums are not updated.
    pub fn append_to(&self, dex: &mut Vec<u8>, header_offset: usize) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        dex.resize(dex.len().next_multiple_of(4), 0);
        let start = header_offset + dex.len();
        dex.extend_from_slice(&self.bytes);
        let file_size = dex.len() as u32;
        let end =
            u32::try_from(header_offset + dex.len()).map_err(|_| crate::link::create_file_size_error())?;
        let (header, rest) = Header::mut_from_prefix(dex)
            .map_err(|_| Error::malformed("the file ends inside the DEX header"))?;
        header.file_size = file_size.into();
        if let Some(link) = &self.link {
            header.link =
                Span { size: (link.len() as u32).into(), offset: ((start + link.start) as u32).into() };
        }
        match ContainerHeader::mut_from_prefix(rest) {
            Ok((container, _)) if Version::from_magic(&header.magic).is_some_and(Version::is_container) => {
                container.container_size = end.into();
            }
            _ => {
                let data_end = (start + self.covered_length) as u32;
                header.data.size = data_end.saturating_sub(header.data.offset.get()).into();
            }
        }
        Ok(())
    }
}

fn to_range(Span { size, offset }: Span) -> Range<usize> {
    offset.get() as usize..(offset.get() as usize).saturating_add(size.get() as usize)
}
