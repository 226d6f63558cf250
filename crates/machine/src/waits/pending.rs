//! What is in flight at one point of the program.

use wavesmith_isa::Target;

use super::counter::{COUNTERS, Counter, Wait};
use super::stream::{STREAMS, Stream, Streams};
use crate::code::Id;
use crate::effects::{Access, RegisterSet};

/// Registers that an unfinished access will write, or has still to read.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Claim {
    pub by: Id,
    pub access: Access,
    pub stream: Stream,
    /// Two claims with the same tag, stream and registers behave alike.
    pub tag: u32,
    /// The access's number in its stream. In a [`Snapshot`], how many younger ones there are.
    stamp: u32,
}

impl Claim {
    fn is_like(&self, other: &Claim, by_origin: bool) -> bool {
        (self.access, self.stream, self.tag) == (other.access, other.stream, other.tag)
            && (!by_origin || self.by == other.by)
    }
}

/// Why VCCZ cannot be trusted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct StaleFlag {
    pub by: Id,
    pub is_scalar_load: bool,
}

/// What is in flight at a label. Joining keeps the fewest younger accesses of any path.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Snapshot {
    claims: Vec<Claim>,
    busy: Streams,
    /// How many accesses each busy stream may hold.
    depth: [u8; STREAMS],
    /// The age plus one of the youngest load and store in [`Stream::Loads`]; 0 if there is none.
    youngest: [u8; 2],
    pub inherited: Streams,
    stale_vccz: Option<StaleFlag>,
}

#[derive(Clone)]
pub(crate) struct Pending {
    claims: Vec<Claim>,
    /// Claims of different instructions stay apart at a join, as they may go different ways later.
    by_origin: bool,
    /// The registers of all claims.
    claimed: RegisterSet,
    signature: u64,
    busy: Streams,
    /// The stamp of each stream's latest access, and of the latest that is known to be done.
    issued: [u32; STREAMS],
    done: [u32; STREAMS],
    youngest: [u32; 2],
    /// Streams in which a caller may have left anything.
    pub inherited: Streams,
    pub stale_vccz: Option<StaleFlag>,
    counters: [Counter; STREAMS],
    members: [Streams; COUNTERS],
    limits: [u8; COUNTERS],
}

/// Where stamps start after a label, which leaves room below for every age.
const FIRST_STAMP: u32 = 256;

impl Pending {
    pub(crate) fn new(target: Target, by_origin: bool) -> Pending {
        let counters = Stream::ALL.map(|stream| stream.counter(target));
        let mut members = [0; COUNTERS];
        Stream::ALL.into_iter().for_each(|it| members[counters[it as usize] as usize] |= it.bit());
        Pending {
            claims: Vec::with_capacity(32),
            by_origin,
            claimed: RegisterSet::default(),
            signature: 0,
            busy: 0,
            issued: [FIRST_STAMP; STREAMS],
            done: [FIRST_STAMP; STREAMS],
            youngest: [0; 2],
            inherited: 0,
            stale_vccz: None,
            counters,
            members,
            limits: Counter::ALL.map(|counter| counter.limit(target)),
        }
    }

    #[inline]
    pub(crate) fn busy(&self) -> Streams {
        self.busy
    }

    #[inline]
    pub(crate) fn claims(&self) -> &[Claim] {
        &self.claims
    }

    /// The signature of the claimed registers.
    #[inline]
    pub(crate) fn signature(&self) -> u64 {
        self.signature
    }

    #[inline]
    pub(crate) fn counter(&self, stream: Stream) -> Counter {
        self.counters[stream as usize]
    }

    fn limit(&self, stream: Stream) -> u8 {
        self.limits[self.counter(stream) as usize]
    }

    #[inline]
    pub(crate) fn is_claimed(&self, access: Access) -> bool {
        self.claimed.intersects(access)
    }

    /// Younger accesses in the stream, up to the counter's limit.
    fn age(&self, stream: Stream, stamp: u32) -> u8 {
        (self.issued[stream as usize] - stamp).min(self.limit(stream).into()) as u8
    }

    /// Adds to `wait` what it takes to finish the access with this stamp.
    ///
    /// Counting alone shows that a nonzero wait works even beside other streams on the counter,
    /// but no manual promises it, so waits that we write do not rely on that.
    fn finish(&self, stream: Stream, stamp: u32, wait: &mut Wait) {
        let counter = self.counter(stream);
        let is_alone = self.busy & self.members[counter as usize] == stream.bit();
        let count = self.age(stream, stamp).min(self.limit(stream).saturating_sub(1));
        wait.require(counter, if is_alone && stream.is_ordered() { count } else { 0 });
    }

    pub(crate) fn finish_claim(&self, claim: &Claim, wait: &mut Wait) {
        self.finish(claim.stream, claim.stamp, wait);
    }

    pub(crate) fn finish_streams(&self, streams: Streams, wait: &mut Wait) {
        Stream::each(streams & self.busy).for_each(|stream| wait.require(self.counter(stream), 0));
    }

    /// Finishes the loads, or the stores, of [`Stream::Loads`].
    pub(crate) fn finish_kind(&self, is_store: bool, wait: &mut Wait) {
        let stamp = self.youngest[usize::from(is_store)];
        if stamp > self.done[Stream::Loads as usize] {
            self.finish(Stream::Loads, stamp, wait);
        }
    }

    #[inline]
    pub(crate) fn issue(&mut self, stream: Stream) {
        self.issued[stream as usize] += 1;
        self.busy |= stream.bit();
    }

    /// Notes the kind of the access just issued to [`Stream::Loads`].
    #[inline]
    pub(crate) fn note_kind(&mut self, is_store: bool) {
        self.youngest[usize::from(is_store)] = self.issued[Stream::Loads as usize];
    }

    /// A full counter stalls the wave, so the accesses that no longer fit in it are done.
    pub(crate) fn retire_overflow(&mut self, stream: Stream) {
        let oldest = self.issued[stream as usize] - u32::from(self.limit(stream));
        if stream.is_ordered() && oldest > self.done[stream as usize] {
            self.done[stream as usize] = oldest;
            self.drop_finished();
        }
    }

    /// Makes unknown code's accesses pending in `streams`.
    pub(crate) fn fill(&mut self, streams: Streams) {
        for stream in Stream::each(streams)
            .filter(|&stream| self.limits[self.counters[stream as usize] as usize] > 0)
        {
            self.issued[stream as usize] += 64;
            self.busy |= stream.bit();
        }
    }

    /// Claims registers for the access just issued to `stream`.
    #[inline]
    pub(crate) fn claim(&mut self, by: Id, access: Access, stream: Stream, tag: u32) {
        let claim = Claim { by, access, stream, tag, stamp: self.issued[stream as usize] };
        if self.is_claimed(access)
            && let Some(older) = self.claims.iter_mut().find(|older| older.is_like(&claim, false))
        {
            *older = claim;
        } else {
            self.add(claim);
        }
    }

    #[inline]
    fn add(&mut self, claim: Claim) {
        self.claimed.insert(claim.access);
        self.signature |= claim.access.signature();
        self.claims.push(claim);
    }

    pub(crate) fn apply(&mut self, wait: Wait) {
        let mut retires = false;
        for stream in Stream::each(self.busy | self.inherited) {
            let Some(count) = wait.get(self.counter(stream)) else { continue };
            if count == 0 {
                self.inherited &= !stream.bit();
            }
            if count == 0 || stream.is_ordered() {
                retires |= self.retire(stream, count);
            }
        }
        // An access that has ended has been translated.
        if wait.get(Counter::Scalar) == Some(0) {
            retires |= self.retire(Stream::ScalarAddresses, 0);
        }
        if let Some(count) = self.translated_by(wait) {
            retires |= self.retire(Stream::VectorAddresses, count);
        }
        if retires {
            self.drop_finished();
        }
    }

    /// How many untranslated vector accesses a wait on the load counter leaves at most.
    pub(crate) fn translated_by(&self, wait: Wait) -> Option<u8> {
        wait.get(Counter::Load).filter(|_| self.busy & Stream::Stores.bit() == 0)
    }

    pub(crate) fn drain(&mut self, streams: Streams) {
        if self.busy & streams != 0 {
            Stream::each(streams).for_each(|stream| _ = self.retire(stream, 0));
            self.drop_finished();
        }
    }

    /// Returns whether that finishes anything.
    fn retire(&mut self, stream: Stream, left: u8) -> bool {
        let (at, was_busy) = (stream as usize, self.busy & stream.bit() != 0);
        self.done[at] = self.done[at].max(self.issued[at] - u32::from(left));
        if left == 0 {
            self.busy &= !stream.bit();
        }
        was_busy
    }

    /// Makes each claim at least as old as `least_age` says, or finished if that gives no age.
    pub(crate) fn age_claims(&mut self, mut least_age: impl FnMut(&Claim) -> Option<u8>) {
        for claim in &mut self.claims {
            let stamp =
                least_age(claim).map(|age| self.issued[claim.stream as usize] - u32::from(age));
            claim.stamp = claim.stamp.min(stamp.unwrap_or(0));
        }
        self.drop_finished();
    }

    fn drop_finished(&mut self) {
        let (done, before) = (&self.done, self.claims.len());
        self.claims.retain(|claim| claim.stamp > done[claim.stream as usize]);
        if self.claims.len() < before {
            (self.claimed, self.signature) = Default::default();
            for claim in &self.claims {
                self.claimed.insert(claim.access);
                self.signature |= claim.access.signature();
            }
        }
    }

    pub(crate) fn restore(&mut self, snapshot: &Snapshot) {
        self.claims.clear();
        (self.claimed, self.signature) = Default::default();
        self.issued = [FIRST_STAMP; STREAMS];
        self.done = snapshot.depth.map(|depth| FIRST_STAMP - u32::from(depth));
        let stamp = |age: u8| if age == 0 { 0 } else { FIRST_STAMP + 1 - u32::from(age) };
        self.youngest = snapshot.youngest.map(stamp);
        (self.busy, self.inherited) = (snapshot.busy, snapshot.inherited);
        self.stale_vccz = snapshot.stale_vccz;
        for claim in &snapshot.claims {
            self.add(Claim { stamp: FIRST_STAMP - claim.stamp, ..*claim });
        }
    }

    pub(crate) fn merge_into(&self, known: &mut Snapshot) -> bool {
        let mut changed = self.busy & !known.busy | self.inherited & !known.inherited != 0;
        known.busy |= self.busy;
        known.inherited |= self.inherited;
        if known.stale_vccz.is_none() && self.stale_vccz.is_some() {
            (known.stale_vccz, changed) = (self.stale_vccz, true);
        }
        for stream in Stream::each(self.busy) {
            // Only claims and `youngest` decide waits, and they carry their own ages. Treating a
            // busy stream as full keeps a loop from being revisited once for each access.
            known.depth[stream as usize] = self.limit(stream) + 1;
        }
        for (known, stamp) in known.youngest.iter_mut().zip(self.youngest) {
            if stamp > self.done[Stream::Loads as usize] {
                let age = self.age(Stream::Loads, stamp) + 1;
                if *known == 0 || age < *known {
                    (*known, changed) = (age, true);
                }
            }
        }
        self.merge_claims(&mut known.claims) || changed
    }

    fn merge_claims(&self, known: &mut Vec<Claim>) -> bool {
        let (earlier, mut changed, mut cursor) = (known.len(), false, 0);
        for claim in &self.claims {
            let aged = Claim { stamp: self.age(claim.stream, claim.stamp).into(), ..*claim };
            // The two lists are mostly in the same order, so the search resumes where it stopped.
            match (cursor..earlier)
                .chain(0..cursor)
                .find(|&at| known[at].is_like(claim, self.by_origin))
            {
                Some(at) => {
                    if aged.stamp < known[at].stamp {
                        (known[at], changed) = (aged, true);
                    }
                    cursor = at + 1;
                }
                None => {
                    known.push(aged);
                    changed = true;
                }
            }
        }
        changed
    }
}
