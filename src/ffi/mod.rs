//! The C API: checks arguments, converts them, and calls a topic. Its doc comments become `cellfold.h`, where each
//! function states what it asks of its pointers.
#![allow(non_camel_case_types, clippy::missing_safety_doc)]

mod arguments;

// The header declares the functions in this order, which the blank lines keep rustfmt from changing.
pub mod status;

pub mod context;
pub mod geometry;

pub mod cells;
pub mod neighbors;

pub mod hilbert;
pub mod reorder;
pub mod sort;

pub mod links;
pub mod nodes;
pub mod pointer_lists;
pub mod structures;

pub mod partition;
pub mod stream;

pub mod domain;
