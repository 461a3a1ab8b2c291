//! The C API: checks arguments, converts them, and calls a topic. Its doc comments become `cellfold.h`, where each
//! function states what it asks of its pointers.
#![allow(non_camel_case_types, clippy::missing_safety_doc)]

mod arguments;
mod cells;
mod context;
mod geometry;
mod hilbert;
mod links;
mod neighbors;
mod nodes;
mod pointer_lists;
mod reorder;
mod sort;
mod status;
mod structures;
