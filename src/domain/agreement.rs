//! Keeps the ranks in step. Whatever can fail on one rank is followed by an agreement, before the next message, and an
//! agreement has the same size in every call. So no rank waits for one that has left, or that is in another call.

use super::transport::{Reduction, Transport};
use crate::runtime::{Error, ErrorKind, Result, ensure, error, panic};
use std::hash::{DefaultHasher, Hash, Hasher};

/// Below every value that a rank contributes.
const SILENT: i64 = i64::MIN;
const MESSAGE_WORDS: usize = 90;

/// The kinds that work on the host can end in. Any other is a bug.
const KINDS: [ErrorKind; 6] = [
    ErrorKind::Internal,
    ErrorKind::InvalidArgument,
    ErrorKind::InvalidData,
    ErrorKind::Limit,
    ErrorKind::OutOfMemory,
    ErrorKind::Unavailable,
];

/// The collective calls.
#[derive(Clone, Copy)]
pub enum Call {
    Create,
    Balance,
    Assign,
    Migrate,
    FindHalo,
    Exchange,
}

/// What must be the same on all ranks.
#[derive(Clone, Copy)]
pub enum Fact {
    Call,
    MessageBytes,
    Dimensions,
    Scalar,
    Box,
    Weighted,
    Width,
    Arrays,
}

const FACT_NAMES: [&str; 8] = [
    "the function that they called",
    "options.message_bytes",
    "whether points.z is NULL",
    "points.scalar, or whether points is NULL",
    "the box",
    "whether weights is NULL",
    "the width",
    "the number of arrays or their element_bytes",
];

/// What a rank says, or what all have said. A rank with no particles leaves some facts open.
#[derive(Clone, Copy, Default)]
pub struct Facts([Option<u32>; FACT_NAMES.len()]);

impl Facts {
    pub fn state(&mut self, fact: Fact, value: u32) {
        self.0[fact as usize] = Some(value);
    }

    pub fn state_digest(&mut self, fact: Fact, value: impl Hash) {
        let mut hasher = DefaultHasher::new();
        value.hash(&mut hasher);
        self.state(fact, hasher.finish() as u32);
    }

    pub fn get(&self, fact: Fact) -> Option<u32> {
        self.0[fact as usize]
    }
}

impl Transport {
    /// Runs this rank's `work`. Succeeds on all ranks, or fails on all with the same error: that of the lowest rank whose
    /// work failed, or else the first fact in which they differ.
    fn settle<T>(&mut self, mut facts: Facts, work: impl FnOnce(&mut Facts) -> Result<T>) -> Result<(T, Facts)> {
        let outcome = panic::contain(|| work(&mut facts));
        // The greatest of a value and of its negative give its range.
        let mut pairs = [[SILENT; 2]; FACT_NAMES.len() + 1];
        let stated = facts.0.into_iter().chain([outcome.is_err().then_some(self.rank as u32)]);
        for (pair, value) in pairs.iter_mut().zip(stated) {
            *pair = value.map_or(*pair, |value| [value.into(), -i64::from(value)]);
        }
        self.reduce(Reduction::Max, pairs.as_flattened_mut())?;
        let [ranges @ .., [_, negated_culprit]] = pairs;
        if negated_culprit != SILENT {
            return Err(self.spread_error(-negated_culprit as usize, outcome.err())?);
        }
        for (index, [greatest, negated_least]) in ranges.into_iter().enumerate().filter(|(_, pair)| pair[0] != SILENT) {
            let name = FACT_NAMES[index];
            ensure!(greatest == -negated_least, InvalidArgument, "the ranks differ in {name}; make it the same on all");
            facts.0[index] = Some(greatest as u32);
        }
        outcome.map(|value| (value, facts))
    }

    /// The first step of a call.
    pub fn agree_on<T>(&mut self, call: Call, work: impl FnOnce(&mut Facts) -> Result<T>) -> Result<(T, Facts)> {
        let mut facts = Facts::default();
        facts.state(Fact::Call, call as u32);
        self.settle(facts, work)
    }

    /// A later step.
    pub fn agree<T>(&mut self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.settle(Facts::default(), |_| work()).map(|(value, _)| value)
    }

    fn spread_error(&mut self, culprit: usize, own: Option<Error>) -> Result<Error> {
        let mut words = [SILENT; 1 + MESSAGE_WORDS];
        if let Some(Error { kind, message }) = own.filter(|_| self.rank == culprit) {
            words.fill(0);
            words[0] = KINDS.iter().position(|&known| known == kind).unwrap_or(0) as i64;
            let text: &mut [u8] = bytemuck::cast_slice_mut(&mut words[1..]);
            text.iter_mut().zip(message.bytes()).for_each(|(to, byte)| *to = byte);
        }
        self.reduce(Reduction::Max, &mut words)?;
        let text = String::from_utf8_lossy(bytemuck::cast_slice(&words[1..]));
        let error = error!(Internal, "on rank {culprit}: {}", text.trim_end_matches('\0'));
        Ok(Error { kind: KINDS[words[0] as usize], ..error })
    }
}
