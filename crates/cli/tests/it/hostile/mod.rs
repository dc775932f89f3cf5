//! Inputs that are crafted to exhaust time or memory, or to inject text into the output.

mod dex_builder;
mod escaping;
mod pathological;
