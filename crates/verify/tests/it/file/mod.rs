//! The structure check, the dump and repair, tested on corrupted copies of one sample.

mod dump;
mod malformed;
mod repair;
mod sample;
mod structure;
