//! Adds the linker arguments that a plain `cargo build` needs on macOS, as maturin does.

fn main() {
    pyo3_build_config::add_extension_module_link_args();
}
