//! An output file as a list of parts, most of them borrowed from the input.

use std::borrow::Cow;
use std::io::{self, ErrorKind, IoSlice, Write};

#[derive(Default)]
pub struct Rope<'a> {
    parts: Vec<Cow<'a, [u8]>>,
    len: u64,
}

impl<'a> Rope<'a> {
    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn push(&mut self, part: impl Into<Cow<'a, [u8]>>) {
        let part = part.into();
        if !part.is_empty() {
            self.len += part.len() as u64;
            self.parts.push(part);
        }
    }

    pub fn parts(&self) -> impl Iterator<Item = &[u8]> {
        self.parts.iter().map(|part| &**part)
    }

    pub fn write_to(&self, out: &mut impl Write) -> io::Result<()> {
        let mut slices: Vec<_> = self.parts().map(IoSlice::new).collect();
        let mut rest = &mut slices[..];
        while !rest.is_empty() {
            // `IOV_MAX` is 1,024, and a buffered writer sums the lengths of all slices on every call.
            match out.write_vectored(&rest[..rest.len().min(1024)]) {
                Ok(0) => return Err(ErrorKind::WriteZero.into()),
                Ok(written) => IoSlice::advance_slices(&mut rest, written),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}
