//! The messages for bad index lists, on both back ends.

use super::job::*;
use crate::runtime::{Error, Fault, FaultSource, error};

pub(super) static FAULTS: FaultSource = FaultSource { id: 5, describe };

impl LinkArrays {
    /// As `fail` in `links_arrays.cuh` packs it.
    pub(super) fn fault(&self, code: u32, element: usize, values: [u64; 2]) -> Fault {
        let format = (self.index_base * LINKS_BASE_BIT) | (u32::from(self.is_signed) * LINKS_SIGNED_BIT);
        Fault { code, element: (element as u64) << LINKS_FORMAT_BITS | u64::from(format), values }
    }
}

/// Nodes, lists and entries are numbered from the caller's base.
pub(super) fn describe(fault: Fault) -> Error {
    let base = fault.element & u64::from(LINKS_BASE_BIT);
    let element = (fault.element >> LINKS_FORMAT_BITS) + base;
    let [first, second] = fault.values;
    let (high, low) = (second >> 32, u64::from(second as u32));
    let link = if fault.element & u64::from(LINKS_SIGNED_BIT) == 0 { first.into() } else { i128::from(first as i64) };
    let nodes = format!("the {low} nodes, which count from {base}");
    let stray = format!("is {link}, neither the end value nor one of {nodes}; check end and index_base");
    let message = match fault.code {
        LINKS_BAD_HEAD => format!("the head of list {element} {stray}"),
        LINKS_BAD_LINK => format!("the link of node {} in list {element} {stray}", high + base),
        LINKS_CYCLE => {
            format!("list {element} runs into a cycle through node {}; end it with the end value", first + base)
        }
        LINKS_SHARED_TAIL => format!(
            "lists {} and {} share a tail: both reach node {element}; a node may be in one list only",
            first + base,
            second + base
        ),
        LINKS_HEADLESS_CYCLE => {
            format!("node {element} lies on a cycle, which has no head; end it, or give heads to leave it out")
        }
        LINKS_BAD_START => format!(
            "entry {element} of start is {first}, not {high} to {low}; start ascends from index_base and stays in order"
        ),
        LINKS_BAD_ORDER => format!("entry {element} of order is {first}: the end value, or not one of {nodes}"),
        _ => format!("node {element} is in order twice; a node may be in one list only"),
    };
    error!(InvalidData, "{message}")
}
