//! The instruction set. A program is a list of control instructions, some of which own a clause.

mod alu;
mod control;
mod fetch;
mod group;
mod listing;
mod opcode;
mod program;

pub(crate) use alu::{Alu, Source};
pub(crate) use control::{AluCall, Control, Export, Flow, Rat, Stream, flow, rat};
pub(crate) use fetch::{Fetch, Texture, Vertex, format, texture};
pub(crate) use group::{Group, Read, TRANS, find_swizzles, ports_suffice};
pub(crate) use opcode::{Opcode, Unit};
pub(crate) use program::Program;

/// The most instructions and literal pairs in an ALU clause.
pub(crate) const CLAUSE_SLOTS: usize = 128;

/// Selectors beyond the four channels, in fetches and exports.
pub(crate) mod select {
    pub const ZERO: u32 = 4;
    pub const ONE: u32 = 5;
    pub const MASKED: u32 = 7;
}

/// Declares a struct of bit fields, each with its lowest bit and its width.
macro_rules! bit_fields {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $field:ident: $at:literal + $bits:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub(crate) struct $name { $($(#[$doc])* pub $field: u32,)* }

        impl $name {
            pub fn decode(word: u128) -> Self {
                Self { $($field: (word >> $at) as u32 & (u32::MAX >> (32 - $bits)),)* }
            }

            pub fn encode(&self) -> u128 {
                0 $(| u128::from(self.$field) << $at)*
            }
        }
    };
}
use bit_fields;

/// Four selectors of three bits each, X lowest.
pub(crate) fn pack_selectors(selectors: [u32; 4]) -> u32 {
    selectors.iter().rev().fold(0, |packed, selector| packed << 3 | selector)
}

pub(crate) fn selectors(packed: u32) -> [u32; 4] {
    [0, 3, 6, 9].map(|at| packed >> at & 7)
}
