//! Reads or maps input files.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use dexsmith_base::InFile;

use crate::output::create_spool_file;
use dexsmith_base::{Error, ErrorKind, Result};

/// The maximum size of a pipe or a device, which may never reach end of file.
const MAX_STREAM_SIZE: u64 = 1 << 30;

/// Returns true if `path` has `extension`, ignoring ASCII case.
pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|actual| actual.eq_ignore_ascii_case(extension))
}

/// Reads a whole file. A pipe or a device must end within 1 GiB.
pub fn read_file(path: impl AsRef<Path>) -> Result<Vec<u8>> {
    Loader::new(u64::MAX).load(path.as_ref()).map(Vec::from)
}

/// The total mapped size above which pages are released, and the number of bytes written between two releases.
const RELEASE_THRESHOLD: usize = 32 << 20;

/// The size of one parallel read. It is one huge page, so that no two threads fault in the same page.
#[cfg(unix)]
const READ_CHUNK_SIZE: usize = 2 << 20;

/// Reads `size` bytes of `file` in parallel. On one core, copying an APK would take a third as long as
/// searching it.
#[cfg(unix)]
fn read_in_parallel(file: &File, size: usize) -> io::Result<Vec<u8>> {
    use rayon::prelude::*;
    use std::os::unix::fs::FileExt;

    let mut bytes = vec![0; size];
    let read =
        |(index, chunk): (usize, &mut [u8])| file.read_exact_at(chunk, (index * READ_CHUNK_SIZE) as u64);
    bytes.par_chunks_mut(READ_CHUNK_SIZE).enumerate().try_for_each(read).map(|()| bytes)
}

/// Reads small files, maps large ones, and detects later modification of the mapped ones.
#[derive(Debug)]
pub struct Loader {
    map_threshold: u64,
    mapped: Vec<(PathBuf, File, Metadata, SharedMap)>,
    temporary_maps: Mutex<Vec<SharedMap>>,
    /// The number of bytes that all [`PageReleaser`]s have written since the last release.
    written_size: AtomicUsize,
}

#[derive(Debug, Clone)]
struct SharedMap(Arc<memmap2::Mmap>);

impl AsRef<[u8]> for SharedMap {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Loader {
    /// Creates a loader that maps files of at least `map_threshold` bytes. Windows can't replace a mapped
    /// file, so there it reads every file.
    pub fn new(map_threshold: u64) -> Self {
        Self {
            map_threshold: if cfg!(windows) { u64::MAX } else { map_threshold },
            mapped: Vec::new(),
            temporary_maps: Mutex::default(),
            written_size: AtomicUsize::new(0),
        }
    }

    /// Returns the content of the file at `path`.
    pub fn load(&mut self, path: &Path) -> Result<Bytes> {
        self.map_or_read(path).in_file(path.display())
    }

    /// Returns the output of `write`, backed by an unnamed file in the temporary directory instead of the heap.
    pub fn load_temporary(&self, write: impl FnOnce(&mut File) -> Result<()>) -> Result<Bytes> {
        let file = create_spool_file(write)?;
        // SAFETY: the file has no name, and its only handle is closed on return, so nothing can modify it. This
        // keeps the inflated APKs of a bundle, which may be several gigabytes, out of the heap.
        #[allow(unsafe_code)]
        let map = SharedMap(Arc::new(unsafe { memmap2::Mmap::map(&file)? }));
        self.temporary_maps.lock().unwrap_or_else(PoisonError::into_inner).push(map.clone());
        Ok(Bytes::from_owner(map))
    }

    /// Returns a writer to `out` that calls [`release_pages`](Self::release_pages) periodically, for output that is
    /// copied from mapped files.
    pub fn release_pages_during<W>(&self, out: W) -> PageReleaser<'_, W> {
        PageReleaser { loader: self, out }
    }

    fn map_or_read(&mut self, path: &Path) -> Result<Bytes> {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        if metadata.is_file() && metadata.len() >= self.map_threshold {
            // SAFETY: another process could modify the mapped file. The bytes are only read through
            // bounds-checked slices, and `check_unchanged` rejects any result that was computed from a
            // modified file. Most of an APK is never read; mapping one of 18 MB saves 1.2 ms and that memory.
            #[allow(unsafe_code)]
            let map = SharedMap(Arc::new(unsafe { memmap2::Mmap::map(&file)? }));
            self.mapped.push((path.to_owned(), file, metadata, map.clone()));
            return Ok(Bytes::from_owner(map));
        }
        #[cfg(unix)]
        if metadata.is_file() && metadata.len() > READ_CHUNK_SIZE as u64 {
            return Ok(read_in_parallel(&file, metadata.len() as usize)?.into());
        }
        let limit = MAX_STREAM_SIZE.max(metadata.len());
        let mut bytes = Vec::with_capacity(metadata.len() as usize + 1);
        if file.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
            return Err(Error::new(ErrorKind::Input, "the stream does not end within 1 GiB"));
        }
        Ok(bytes.into())
    }

    /// Releases the resident pages of the mapped files if they are large, so that memory does not grow with their
    /// size.
    pub fn release_pages(&self) {
        let temporary_maps = self.temporary_maps.lock().unwrap_or_else(PoisonError::into_inner);
        let maps = self.mapped.iter().map(|(.., map)| map).chain(temporary_maps.iter());
        if maps.clone().map(|map| map.0.len()).sum::<usize>() <= RELEASE_THRESHOLD {
            return;
        }
        #[cfg(unix)]
        for SharedMap(map) in maps {
            // SAFETY: the mapping is shared and read-only, so released pages are read from the file again.
            // This halves the memory of a search over 40 DEX files in 183 MB.
            #[allow(unsafe_code)]
            let _ = unsafe { map.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) };
        }
    }

    /// Fails if a mapped file was modified after it was opened. Replacing the file by a rename is allowed.
    pub fn check_unchanged(&self) -> Result<()> {
        for (path, file, old_metadata, _) in &self.mapped {
            let metadata = file.metadata().in_file(path.display())?;
            if (metadata.len(), metadata.modified().ok())
                != (old_metadata.len(), old_metadata.modified().ok())
            {
                let error = Error::new(ErrorKind::Input, "the file changed while it was being read");
                return Err(error
                    .in_file(path.display())
                    .with_help("retry after the other process has finished writing it"));
            }
        }
        Ok(())
    }
}

/// The writer that [`Loader::release_pages_during`] returns.
#[derive(Debug)]
pub struct PageReleaser<'a, W> {
    loader: &'a Loader,
    out: W,
}

impl<W: Write> Write for PageReleaser<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = self.out.write(&bytes[..bytes.len().min(RELEASE_THRESHOLD)])?;
        if self.loader.written_size.fetch_add(length, Relaxed) + length >= RELEASE_THRESHOLD {
            self.loader.written_size.store(0, Relaxed);
            self.loader.release_pages();
        }
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

impl<W: Seek> Seek for PageReleaser<'_, W> {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.out.seek(position)
    }
}
