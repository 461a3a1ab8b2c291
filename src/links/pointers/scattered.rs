//! Separately allocated nodes. Each task walks many lists by turns, so that their cache misses overlap, and logs what
//! it meets; the log is sorted into lists once their lengths are known.

use super::address_set::{AddressSet, Sentinels};
use super::layout::CycleWatch;
use super::{Listing, PointerLists, Stop};
use crate::nodes::can_be_node;
use crate::runtime::{Buffer, Executor, MAX_COUNT, SharedSlice, error, simd};
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

/// The lists that a task walks at once.
const LANES: usize = 32;
const PAGE_VISITS: usize = 4096;
/// The lengths are not known beforehand, so the calling thread walks this many pages before it wakes others.
const PAGES_ALONE: usize = 8;

#[repr(C, packed(4))]
#[derive(Clone, Copy)]
struct Visit {
    node: usize,
    list: u32,
}

#[derive(Clone, Copy)]
struct Lane {
    list: usize,
    link: usize,
    end: usize,
    last: usize,
    watch: CycleWatch,
}

/// How a list that runs into another is caught: it meets that list's sentinel, or ends at the same node. Either stops
/// all tasks, so that a shared tail is walked a bounded number of times.
enum Ends<'a> {
    Sentinels(Sentinels<'a>),
    LastNodes(AddressSet<'a>),
}

/// What the tasks share.
struct Walk<'a> {
    lists: &'a PointerLists,
    ends: Ends<'a>,
    lengths: SharedSlice<'a, u32>,
    lists_taken: AtomicUsize,
    lists_per_take: usize,
    visits: AtomicUsize,
    stopped: AtomicBool,
}

/// A task's lists in progress, and its log.
#[derive(Default)]
struct Walker {
    lanes: Vec<Lane>,
    waiting: Range<usize>,
    pages: Vec<Vec<Visit>>,
    used_pages: usize,
}

impl Walker {
    /// Starts the next list.
    #[inline(always)]
    fn take_list(&mut self, walk: &Walk) -> Option<Lane> {
        if self.waiting.is_empty() {
            let first = walk.lists_taken.fetch_add(walk.lists_per_take, Relaxed);
            self.waiting = first..walk.lists.list_count.min(first + walk.lists_per_take);
        }
        let list = self.waiting.next()?;
        let (link, end) = walk.lists.first_and_end(list);
        simd::prefetch(walk.lists.next_field(link));
        Some(Lane { list, link, end, last: 0, watch: CycleWatch::default() })
    }

    /// Walks until no list is left or `most_pages` are full, and says whether it has finished.
    fn walk(&mut self, walk: &Walk, most_pages: usize) -> Result<bool, Stop> {
        let mut lanes = std::mem::take(&mut self.lanes);
        lanes.extend(std::iter::from_fn(|| self.take_list(walk)).take(LANES - lanes.len()));
        while !lanes.is_empty() && self.used_pages < most_pages && !walk.stopped.load(Relaxed) {
            let mut page = self.pages.get_mut(self.used_pages).map(std::mem::take).unwrap_or_default();
            page.clear();
            let no_memory = |_| error!(OutOfMemory, "no host memory is left to list the nodes; use fewer");
            page.try_reserve_exact(PAGE_VISITS).and(self.pages.try_reserve(1)).map_err(no_memory)?;
            while !lanes.is_empty() && page.len() + LANES <= PAGE_VISITS {
                self.take_turns(walk, &mut lanes, &mut page)?;
            }
            if (walk.visits.fetch_add(page.len(), Relaxed) + page.len()) as u64 > MAX_COUNT {
                return Err(Some(error!(Limit, "the lists hold more nodes than the limit of {MAX_COUNT}; split them")));
            }
            self.pages.resize_with(self.pages.len().max(self.used_pages + 1), Vec::new);
            self.pages[self.used_pages] = page;
            self.used_pages += 1;
        }
        self.lanes = lanes;
        Ok(self.lanes.is_empty())
    }

    /// Takes a step in each lane.
    #[inline(always)]
    fn take_turns(&mut self, walk: &Walk, lanes: &mut Vec<Lane>, page: &mut Vec<Visit>) -> Result<(), Stop> {
        let lists = walk.lists;
        for turn in (0..lanes.len()).rev() {
            let lane = &mut lanes[turn];
            let link = lane.link;
            if link != lane.end {
                let astray = matches!(&walk.ends, Ends::Sentinels(sentinels) if sentinels.contains(link));
                if astray || !can_be_node(link) || lane.watch.repeats(link) {
                    return Err(None);
                }
                page.push(Visit { node: lists.node_of(link), list: lane.list as u32 });
                // SAFETY: without blocks, the caller answers for every node that the lists reach.
                (lane.last, lane.link) = (link, unsafe { lists.follow(link) });
                match &walk.ends {
                    Ends::LastNodes(last_nodes) if lane.link == 0 => last_nodes.prefetch(link),
                    _ => simd::prefetch(lists.next_field(lane.link)),
                }
                continue;
            }
            if matches!(&walk.ends, Ends::LastNodes(last_nodes) if lane.last != 0 && !last_nodes.insert(lane.last)) {
                return Err(None);
            }
            // SAFETY: each list is taken once.
            unsafe { walk.lengths.write(lane.list, lane.watch.steps as u32) };
            match self.take_list(walk) {
                Some(fresh) => *lane = fresh,
                None => drop(lanes.swap_remove(turn)),
            }
        }
        Ok(())
    }
}

#[derive(Default)]
pub(super) struct Scratch {
    walkers: Vec<Mutex<Walker>>,
}

impl Scratch {
    pub fn bytes(&self) -> usize {
        let pages = self.walkers.iter().filter_map(|walker| Some(walker.lock().ok()?.pages.len()));
        pages.sum::<usize>() * PAGE_VISITS * size_of::<Visit>()
    }

    pub fn flatten(
        &mut self,
        executor: &Executor,
        lists: &PointerLists,
        ends: &mut Buffer<usize>,
        listing: &mut Listing,
    ) -> Result<(), Stop> {
        let start = listing.start.slice_mut(lists.list_count + 1);
        start[0] = lists.index_base;
        let ends = match lists.is_circular {
            true => Ends::Sentinels(
                Some(Sentinels::new(ends, lists.sentinels())?).filter(|set| !set.has_repeats).ok_or(None)?,
            ),
            false => Ends::LastNodes(AddressSet::with_room(ends, lists.list_count)?),
        };
        let walk = Walk {
            lists,
            ends,
            lengths: SharedSlice::new(&mut start[1..]),
            lists_taken: AtomicUsize::new(0),
            lists_per_take: (lists.list_count / (16 * LANES * executor.threads())).clamp(1, 256),
            visits: AtomicUsize::new(0),
            stopped: AtomicBool::new(false),
        };
        let tasks = self.walk(executor, &walk)?;
        let count = walk.visits.into_inner();

        // Each list's entry starts at the list's beginning, and moves to its end as the nodes arrive.
        let mut first = lists.index_base;
        start[1..].iter_mut().for_each(|entry| first += std::mem::replace(entry, first));
        listing.nodes.reserve(count)?;
        let (places, nodes) = (SharedSlice::new(&mut start[1..]), SharedSlice::new(listing.nodes.slice_mut(count)));
        executor.run(tasks, |task| {
            let walker = self.walker(task);
            for &Visit { node, list } in walker.pages[..walker.used_pages].iter().flatten() {
                // SAFETY: one walker has logged all of a list.
                unsafe {
                    let place = &mut places.part(list as usize..list as usize + 1)[0];
                    nodes.write((*place - lists.index_base) as usize, node);
                    *place += 1;
                }
            }
        });
        listing.count = count;
        Ok(())
    }

    fn walker(&self, task: usize) -> std::sync::MutexGuard<'_, Walker> {
        self.walkers[task].lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    /// Returns how many walkers took part.
    fn walk(&mut self, executor: &Executor, walk: &Walk) -> Result<usize, Stop> {
        let tasks = walk.lists.list_count.div_ceil(LANES).clamp(1, executor.threads());
        self.walkers.resize_with(self.walkers.len().max(tasks), Mutex::default);
        for mut walker in (0..tasks).map(|task| self.walker(task)) {
            *walker = Walker { pages: std::mem::take(&mut walker.pages), ..Walker::default() };
        }
        if self.walker(0).walk(walk, PAGES_ALONE)? {
            return Ok(1);
        }
        let stop = std::sync::OnceLock::new();
        executor.run(tasks, |task| {
            if let Err(cause) = self.walker(task).walk(walk, usize::MAX) {
                walk.stopped.store(true, Relaxed);
                stop.get_or_init(|| cause);
            }
        });
        stop.into_inner().map_or(Ok(tasks), Err)
    }
}
