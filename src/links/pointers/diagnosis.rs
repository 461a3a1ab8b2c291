//! Names the first flaw in pointer lists, by walking one after another. Its memory follows the number of lists.

use super::PointerLists;
use super::layout::CycleWatch;
use crate::nodes::{Landing, can_be_node};
use crate::runtime::{Error, Result, ensure, error};
use std::collections::HashMap;

struct Diagnosis<'a> {
    lists: &'a PointerLists,
    /// The list that each sentinel, or else each last node so far, belongs to.
    owners: HashMap<usize, usize>,
}

pub(super) fn first_flaw(lists: &PointerLists) -> Error {
    let changed = || error!(InvalidData, "the lists changed while they were read; keep other threads off them");
    Diagnosis { lists, owners: HashMap::new() }.check().err().unwrap_or_else(changed)
}

impl Diagnosis<'_> {
    fn check(&mut self) -> Result<()> {
        let lists = self.lists;
        let no_memory = |_| error!(OutOfMemory, "the lists have a flaw, but no host memory is left to find it");
        self.owners.try_reserve(lists.list_count).map_err(no_memory)?;
        for (list, sentinel) in lists.sentinels().enumerate() {
            if let Some(other) = self.owners.insert(sentinel, list) {
                let (list, other) = (self.number(list), self.number(other));
                return Err(error!(
                    InvalidData,
                    "lists {other} and {list} share the sentinel at {sentinel:#x}; give each list once"
                ));
            }
        }
        for list in 0..lists.list_count {
            let last = self.walk(list)?.filter(|_| !lists.is_circular);
            if let Some(other) = last.and_then(|last| self.owners.insert(last, list)) {
                let node = self.name(self.meeting(self.links(other), self.links(list)));
                let (list, other) = (self.number(list), self.number(other));
                return Err(error!(
                    InvalidData,
                    "lists {other} and {list} share a tail: both reach {node}; a node may be in one list only"
                ));
            }
        }
        Ok(())
    }

    fn number(&self, list: usize) -> usize {
        list + self.lists.index_base as usize
    }

    fn name(&self, link: usize) -> String {
        format!("the node at {:#x}", self.lists.node_of(link))
    }

    /// The links of a list. Each is followed only when the next is asked for, and so can be checked first.
    fn links(&self, list: usize) -> impl Iterator<Item = usize> + Clone {
        let (lists, (first, end), mut last) = (self.lists, self.lists.first_and_end(list), None);
        std::iter::from_fn(move || {
            // SAFETY: `walk` stops at a link that is known to be bad, and no later walk goes further.
            last = Some(last.map_or(first, |link| unsafe { lists.follow(link) }));
            last.filter(|&link| link != end)
        })
    }

    /// Returns the link to the last node.
    fn walk(&self, list: usize) -> Result<Option<usize>> {
        let (mut last, mut watch, number) = (None, CycleWatch::default(), self.number(list));
        for link in self.links(list) {
            if let Some(problem) = self.problem_with(link) {
                let source = last.map_or_else(|| "the head".into(), |last| self.name(last));
                return Err(error!(InvalidData, "in list {number}, {source} points to {link:#x}, {problem}"));
            }
            let end = if self.lists.is_circular { "its sentinel" } else { "NULL" };
            ensure!(
                !watch.repeats(link),
                InvalidData,
                "list {number} runs into a cycle through {}; end it with {end}",
                self.name(link)
            );
            last = Some(link);
        }
        Ok(last)
    }

    fn problem_with(&self, link: usize) -> Option<String> {
        let lists = self.lists;
        if link == 0 {
            return Some("which is NULL; a circular list comes back to its sentinel".into());
        }
        if !can_be_node(link) && lists.blocks.is_none() {
            return Some("where no node can be; a list ends with NULL, or at its sentinel if it is circular".into());
        }
        if let Some(&owner) = lists.is_circular.then(|| self.owners.get(&link)).flatten() {
            let owner = self.number(owner);
            return Some(format!("the sentinel of list {owner}: they share a tail; a node may be in one list only"));
        }
        match lists.blocks.as_ref()?.landing(link) {
            Landing::Inside { offset, .. } if offset == lists.link_offset => None,
            Landing::Inside { offset, .. } => Some(format!(
                "{offset} bytes into a node, where links.link_offset is {}; check that and links.node_bytes",
                lists.link_offset
            )),
            Landing::Outside => Some("outside the declared blocks; declare its block too".into()),
        }
    }

    /// The first link that two lists with one end have in common.
    fn meeting(&self, one: impl Iterator<Item = usize> + Clone, other: impl Iterator<Item = usize> + Clone) -> usize {
        let lengths = [one.clone().count(), other.clone().count()];
        let shorter = lengths[0].min(lengths[1]);
        let mut pairs = one.skip(lengths[0] - shorter).zip(other.skip(lengths[1] - shorter));
        pairs.find(|(one, other)| one == other).map_or(0, |(link, _)| link)
    }
}
