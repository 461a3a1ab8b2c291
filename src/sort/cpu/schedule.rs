//! Plans, at compile time, a bitonic sort of the words in several vector registers.
//!
//! Each bit of a word's final index is held either by a bit of its register's number or by a bit of its lane's. Only
//! the first kind is compared, as a minimum and a maximum of whole registers. A bit that a lane holds first trades
//! places with the register bit that is needed last, and stays there: no shuffle is ever undone.

/// The steps of the largest network, of 256 words, and the trades that end it.
const MOST_STEPS: usize = 40;
const MOST_BITS: usize = 8;

/// All fields are masks, and a zero skips that part.
#[derive(Clone, Copy)]
pub struct Step {
    /// The bit in which the two registers of a pair differ.
    pub pair: usize,
    /// First, this lane bit trades places with `pair`.
    pub trade: usize,
    /// Then the upper registers flip these bits of their numbers and lanes, which reverses the second run of a merge.
    pub mirror_registers: usize,
    pub mirror_lanes: usize,
    /// Last, the lower register takes the minima.
    pub compare: bool,
}

pub struct Schedule {
    pub steps: [Step; MOST_STEPS],
    /// The register that ends with each vector of the result.
    pub registers: [usize; 16],
}

/// Both counts are powers of two, from 2 to 16.
pub const fn schedule(registers: usize, lanes: usize) -> Schedule {
    let (register_bits, lane_bits) = (registers.ilog2() as usize, lanes.ilog2() as usize);
    let mut planner = Planner::new(register_bits, lane_bits);
    // The input has no order, so the bits may start in any lanes: take those from which they end in the right ones.
    let (ended, mut bit) = (planner.run().lane_of, register_bits);
    while bit < planner.bits {
        let mut low = 0;
        while ended[low] != planner.lane_of[bit] {
            low += 1;
        }
        planner.lane_of[bit] = 1 << low;
        bit += 1;
    }
    let done = planner.run();
    let (mut order, mut vector) = ([0; 16], 0);
    while vector < registers {
        order[vector] = held_by(&done.register_of, vector << lane_bits);
        vector += 1;
    }
    Schedule { steps: done.steps, registers: order }
}

/// Where the given index bits are held.
const fn held_by(holder_of: &[usize; MOST_BITS], index_bits: usize) -> usize {
    let (mut mask, mut bit) = (0, 0);
    while bit < MOST_BITS {
        mask |= holder_of[bit] * (index_bits >> bit & 1);
        bit += 1;
    }
    mask
}

#[derive(Clone, Copy)]
struct Planner {
    bits: usize,
    lane_bits: usize,
    /// For each index bit, one of these is its holder's mask and the other is zero.
    register_of: [usize; MOST_BITS],
    lane_of: [usize; MOST_BITS],
    steps: [Step; MOST_STEPS],
    step_count: usize,
}

impl Planner {
    const fn new(register_bits: usize, lane_bits: usize) -> Self {
        let (bits, mut register_of, mut lane_of) = (register_bits + lane_bits, [0; MOST_BITS], [0; MOST_BITS]);
        let mut bit = 0;
        while bit < bits {
            if bit < register_bits {
                register_of[bit] = 1 << bit
            } else {
                lane_of[bit] = 1 << (bit - register_bits)
            }
            bit += 1;
        }
        let idle = Step { pair: 0, trade: 0, mirror_registers: 0, mirror_lanes: 0, compare: false };
        Self { bits, lane_bits, register_of, lane_of, steps: [idle; MOST_STEPS], step_count: 0 }
    }

    const fn run(mut self) -> Self {
        let mut top = 0;
        while top < self.bits {
            let mut bit = top + 1;
            while bit > 0 {
                bit -= 1;
                self.add_step(bit, self.needed_last(bit), if bit == top { (1 << top) - 1 } else { 0 }, true);
            }
            top += 1;
        }
        let mut high = self.lane_bits;
        while high < self.bits {
            if self.lane_of[high] != 0 {
                self.add_step(high, self.lowest_in_a_register(0), 0, false);
            }
            high += 1;
        }
        self
    }

    /// Every merge goes from its top bit down, so the bits just compared wait longest.
    const fn needed_last(&self, bit: usize) -> usize {
        let compared = self.lowest_in_a_register(bit + 1);
        if compared < self.bits { compared } else { self.lowest_in_a_register(0) }
    }

    const fn lowest_in_a_register(&self, mut from: usize) -> usize {
        while from < self.bits && self.register_of[from] == 0 {
            from += 1;
        }
        from
    }

    /// If a lane holds `bit`, it trades places with `evicted`.
    const fn add_step(&mut self, bit: usize, evicted: usize, mirrored_bits: usize, compare: bool) {
        let trade = self.lane_of[bit];
        if trade != 0 {
            self.register_of.swap(bit, evicted);
            self.lane_of.swap(bit, evicted);
        }
        self.steps[self.step_count] = Step {
            pair: self.register_of[bit],
            trade,
            mirror_registers: held_by(&self.register_of, mirrored_bits),
            mirror_lanes: held_by(&self.lane_of, mirrored_bits),
            compare,
        };
        self.step_count += 1;
    }
}
