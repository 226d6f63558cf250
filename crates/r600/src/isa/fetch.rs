//! Vertex and texture fetches, 128 bits each.

use super::{bit_fields, selectors};

/// The layouts that a vertex fetch can read.
pub(crate) mod format {
    pub const BYTE: u32 = 1;
    pub const SHORT: u32 = 5;
    pub const DWORD: u32 = 0xd;
    pub const TWO_DWORDS: u32 = 0x1d;
    pub const FOUR_DWORDS: u32 = 0x22;
    pub const FOUR_FLOATS: u32 = 0x23;

    pub fn bytes(format: u32) -> Option<u32> {
        Some(match format {
            BYTE => 1,
            SHORT => 2,
            DWORD => 4,
            TWO_DWORDS => 8,
            FOUR_DWORDS | FOUR_FLOATS => 16,
            _ => return None,
        })
    }
}

/// Texture operations. `COMPARE` is added to a sampling one.
pub(crate) mod texture {
    pub const LOAD: u32 = 0x03;
    pub const SIZE: u32 = 0x04;
    pub const GET_GRADIENTS_H: u32 = 0x07;
    pub const GET_GRADIENTS_V: u32 = 0x08;
    pub const SET_GRADIENTS_H: u32 = 0x0b;
    pub const SET_GRADIENTS_V: u32 = 0x0c;
    pub const SAMPLE: u32 = 0x10;
    pub const SAMPLE_LEVEL: u32 = 0x11;
    pub const SAMPLE_BIAS: u32 = 0x12;
    pub const SAMPLE_GRADIENTS: u32 = 0x14;
    pub const COMPARE: u32 = 0x08;

    pub fn name(op: u32) -> Option<&'static str> {
        Some(match op {
            LOAD => "LD",
            SIZE => "GET_TEXTURE_RESINFO",
            GET_GRADIENTS_H => "GET_GRADIENTS_H",
            GET_GRADIENTS_V => "GET_GRADIENTS_V",
            SET_GRADIENTS_H => "SET_GRADIENTS_H",
            SET_GRADIENTS_V => "SET_GRADIENTS_V",
            SAMPLE => "SAMPLE",
            SAMPLE_LEVEL => "SAMPLE_L",
            SAMPLE_BIAS => "SAMPLE_LB",
            SAMPLE_GRADIENTS => "SAMPLE_G",
            0x18 => "SAMPLE_C",
            0x19 => "SAMPLE_C_L",
            0x1a => "SAMPLE_C_LB",
            0x1c => "SAMPLE_C_G",
            _ => return None,
        })
    }
}

bit_fields! {
    Vertex {
        /// 2 takes the index as it is.
        indexing: 5 + 2,
        buffer: 8 + 8,
        source: 16 + 7,
        source_channel: 24 + 2,
        /// A hint of how many bytes to bring into the cache. Cayman has none.
        prefetch: 26 + 6,
        destination: 32 + 7,
        selectors: 41 + 12,
        format: 54 + 6,
        /// 1 for integers, 2 for scaled numbers.
        number_format: 60 + 2,
        signed: 62 + 1,
        no_zero_clamp: 63 + 1,
        offset: 64 + 16,
        prefetches: 83 + 1,
    }
}

bit_fields! {
    Texture {
        op: 0 + 5,
        resource: 8 + 8,
        source: 16 + 7,
        destination: 32 + 7,
        selectors: 41 + 12,
        /// One bit for each coordinate that runs from 0 to 1, not in texels.
        normalized: 60 + 4,
        /// Three signed fields of five bits, in half texels.
        offsets: 64 + 15,
        sampler: 79 + 5,
        source_selectors: 84 + 12,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fetch {
    Vertex(Vertex),
    Texture(Texture),
}

impl Fetch {
    pub fn decode(word: u128) -> Option<Self> {
        let (vertex, sample) = (Vertex::decode(word), Texture::decode(word));
        match sample.op {
            0 => format::bytes(vertex.format).map(|_| Self::Vertex(vertex)),
            op => texture::name(op).map(|_| Self::Texture(sample)),
        }
    }

    pub fn encode(&self) -> u128 {
        match self {
            Self::Vertex(vertex) => vertex.encode(),
            Self::Texture(texture) => texture.encode(),
        }
    }

    /// The register that it reads, and a mask of the channels.
    pub fn reads(&self) -> (u32, u32) {
        match self {
            Self::Vertex(vertex) => (vertex.source, 1 << vertex.source_channel),
            Self::Texture(texture) => (
                texture.source,
                selectors(texture.source_selectors)
                    .iter()
                    .fold(0, |mask, channel| mask | 1 << channel)
                    & 15,
            ),
        }
    }

    /// The register that it writes, and what goes to each channel.
    pub fn writes(&self) -> (u32, [u32; 4]) {
        match self {
            Self::Vertex(vertex) => (vertex.destination, selectors(vertex.selectors)),
            Self::Texture(texture) => (texture.destination, selectors(texture.selectors)),
        }
    }
}
