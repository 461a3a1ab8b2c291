//! The C API: checks arguments, converts them, and calls a topic. Its doc comments become `cellfold.h`, where each
//! function states what it asks of its pointers.
#![allow(non_camel_case_types, clippy::missing_safety_doc)]

mod arguments;
pub mod cells;
pub mod context;
pub mod domain;
pub mod geometry;
pub mod hilbert;
pub mod links;
pub mod neighbors;
pub mod nodes;
pub mod partition;
pub mod pointer_lists;
pub mod reorder;
pub mod sort;
pub mod status;
pub mod stream;
pub mod structures;
