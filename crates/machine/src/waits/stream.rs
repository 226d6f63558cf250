//! Streams: groups of accesses that share a counter and finish in one order, or in none.

use wavesmith_isa::{Class as Kind, Family, Feature, Generation, Inst, Op, Target};

use super::counter::{Counter, Wait};
use crate::effects::Class;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Stream {
    /// Up to gfx9 this holds stores too, and up to gfx11 samples and BVH.
    Loads,
    Stores,
    Samples,
    Bvh,
    /// The two sides of a generic flat access up to gfx9, either of which may end early. The
    /// first also holds `buffer_wbl2`.
    FlatMemory,
    FlatLds,
    Lds,
    Gds,
    Scalar,
    Messages,
    // These hold accesses that have still to read their sources.
    PositionExports,
    ParameterExports,
    OtherExports,
    GdsSources,
    StoreSources,
    VectorAddresses,
    ScalarAddresses,
    /// LDS parameter and direct loads.
    LdsParameters,
}

pub(crate) const STREAMS: usize = 18;

/// A set of streams.
pub(crate) type Streams = u32;

impl Stream {
    pub(crate) const ALL: [Stream; STREAMS] = {
        use Stream::*;
        [
            Loads,
            Stores,
            Samples,
            Bvh,
            FlatMemory,
            FlatLds,
            Lds,
            Gds,
            Scalar,
            Messages,
            PositionExports,
            ParameterExports,
            OtherExports,
            GdsSources,
            StoreSources,
            VectorAddresses,
            ScalarAddresses,
            LdsParameters,
        ]
    };

    #[inline]
    pub(crate) const fn bit(self) -> Streams {
        1 << self as u32
    }

    #[inline]
    pub(crate) fn each(mut streams: Streams) -> impl Iterator<Item = Stream> {
        std::iter::from_fn(move || {
            let stream = *Stream::ALL.get(streams.trailing_zeros() as usize)?;
            streams &= streams - 1;
            Some(stream)
        })
    }

    /// The age after `inst` of an access with `age` younger ones; `None` if it has finished by then.
    pub(crate) fn age_after(
        self,
        inst: &Inst,
        class: Class,
        target: Target,
        age: u8,
    ) -> Option<u8> {
        if !inst.op.is(Kind::WAIT | Kind::VMEM | Kind::DS) {
            return Some(age);
        }
        let counter = self.counter(target);
        let left = Wait::decode(inst, target).and_then(|wait| wait.get(counter));
        let joins = streams_of(inst, class, target) & self.bit() != 0;
        let age = age + u8::from(joins && self.is_ordered());
        (age < left.unwrap_or(counter.limit(target))).then_some(age)
    }

    pub(crate) fn counter(self, target: Target) -> Counter {
        use Stream::*;
        match self {
            Loads | FlatMemory => Counter::Load,
            Stores => Counter::Store,
            Samples => Counter::Sample,
            Bvh => Counter::Bvh,
            Scalar | Messages if target.has(Feature::SplitCounters) => Counter::Scalar,
            FlatLds | Lds | Gds | Scalar | Messages => Counter::Lds,
            PositionExports | ParameterExports | OtherExports | GdsSources | StoreSources
            | LdsParameters => Counter::Export,
            VectorAddresses | ScalarAddresses => Counter::Translation,
        }
    }

    #[inline]
    pub(crate) fn is_ordered(self) -> bool {
        use Stream::*;
        !matches!(self, FlatMemory | FlatLds | Scalar | ScalarAddresses)
    }

    /// Whether it guards the access's sources rather than its result.
    #[inline]
    pub(crate) fn guards_sources(self) -> bool {
        (Stream::PositionExports as u8..=Stream::ScalarAddresses as u8).contains(&(self as u8))
    }
}

/// The streams that an instruction joins.
#[inline]
pub(crate) fn streams_of(inst: &Inst, class: Class, target: Target) -> Streams {
    let translates = target.family() == Family::Gfx125;
    let when = |condition: bool, stream: Stream| if condition { stream.bit() } else { 0 };
    if class.contains(Class::VMEM) {
        vector_memory_streams(inst, class, target) | when(translates, Stream::VectorAddresses)
    } else if class.contains(Class::DS | Class::GDS) {
        Stream::Gds.bit() | Stream::GdsSources.bit()
    } else if class.contains(Class::DS) {
        when(!class.intersects(Class::ASYNC | Class::DS_NOP), Stream::Lds)
    } else if class.contains(Class::SMEM) {
        Stream::Scalar.bit() | when(translates, Stream::ScalarAddresses)
    } else if class.contains(Class::EXPORT) {
        match inst.imm {
            12..=16 => Stream::PositionExports.bit(),
            32.. => Stream::ParameterExports.bit(),
            _ => Stream::OtherExports.bit(),
        }
    } else if class.contains(Class::LDS_PARAM) {
        Stream::LdsParameters.bit()
    } else {
        let answers = matches!(inst.op, Op::S_BARRIER_SIGNAL_ISFIRST | Op::S_GET_BARRIER_STATE);
        let sends = class.contains(Class::MESSAGE) && inst.op != Op::S_TTRACEDATA;
        when(answers, Stream::Scalar) | when(sends, Stream::Messages)
    }
}

/// Whether a vector memory access counts as a load rather than a store.
#[inline]
pub(crate) fn counts_as_load(inst: &Inst, class: Class) -> bool {
    if class.contains(Class::CACHE_CONTROL) {
        inst.op == Op::GLOBAL_INV
    } else {
        class.contains(Class::WRITES_VECTOR) || !class.contains(Class::STORE)
    }
}

fn vector_memory_streams(inst: &Inst, class: Class, target: Target) -> Streams {
    let is_counted =
        matches!(inst.op, Op::GLOBAL_INV | Op::GLOBAL_WB | Op::GLOBAL_WBINV | Op::BUFFER_WBL2);
    if class.contains(Class::ASYNC) || class.contains(Class::CACHE_CONTROL) && !is_counted {
        return 0;
    }
    if inst.op == Op::BUFFER_WBL2 {
        // A wait for zero covers it, but nothing says that it keeps its place among the others.
        return Stream::FlatMemory.bit();
    }
    let is_flat = class.contains(Class::FLAT);
    if !target.has(Feature::StoreCounter) {
        let holds_data = target.generation() == Generation::Gfx6 && class.contains(Class::STORE);
        return match (is_flat, holds_data) {
            (true, _) => Stream::FlatMemory.bit() | Stream::FlatLds.bit(),
            (_, true) => Stream::Loads.bit() | Stream::StoreSources.bit(),
            _ => Stream::Loads.bit(),
        };
    }
    let is_split = target.has(Feature::SplitCounters);
    let stream = match () {
        () if !counts_as_load(inst, class) => Stream::Stores,
        () if is_split && class.contains(Class::BVH) => Stream::Bvh,
        () if is_split && class.contains(Class::SAMPLE) => Stream::Samples,
        () => Stream::Loads,
    };
    stream.bit() | if is_flat { Stream::Lds.bit() } else { 0 }
}
