//! Reads input files, and writes output files and directory trees atomically.

mod descriptor;
mod input;
mod output;
mod temp_paths;
mod tree;

pub use descriptor::is_standard_output;
pub use input::{Loader, PageReleaser, has_extension, read_file};
pub use output::{
    StagedFile, TEMPORARY_PREFIX, check_output_is_not_input, is_same_file, is_stream, write_file,
};
pub use temp_paths::{remove_temp_files, with_commit_lock};
pub use tree::{FileComparison, StagedDirectory, StagedTree};
