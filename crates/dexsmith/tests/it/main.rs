//! Tests of the library's public API, and properties that compare its features on generated class hierarchies.

mod editor;
mod equivalence;
mod generator;
mod hierarchy;
mod rewrites;
mod search;
