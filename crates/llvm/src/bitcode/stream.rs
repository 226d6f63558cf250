//! The bitstream container: nested blocks of records, compressed by abbreviations.

use std::rc::Rc;

use crate::Result;

pub const BLOCK_INFO: u64 = 0;

/// How one field of an abbreviated record is written.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Encoding {
    Literal(u64),
    Fixed(u32),
    Variable(u32),
    Char6,
    /// A length, then that many of the next encoding, which is the last.
    Array,
    Blob,
}

type Abbreviation = Rc<[Encoding]>;

/// The abbreviations that every block of some kind starts with.
#[derive(Default)]
pub struct SharedAbbreviations(Vec<(u64, Abbreviation)>);

#[derive(Clone, Copy)]
pub struct Bits<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Bits<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, at: 0 }
    }

    fn bits_left(&self) -> usize {
        self.bytes.len() * 8 - self.at
    }

    /// `width` is at most 32.
    #[inline]
    fn fixed(&mut self, width: u32) -> Result<u64> {
        ensure!(width as usize <= self.bits_left(), "the bitcode is cut short");
        let rest = &self.bytes[self.at / 8..];
        let window = match rest.first_chunk() {
            Some(&bytes) => u64::from_le_bytes(bytes),
            None => crate::constant::from_bytes(rest) as u64,
        };
        let value = window >> (self.at % 8) & ((1 << width) - 1);
        self.at += width as usize;
        Ok(value)
    }

    /// Chunks of `width` bits, the highest of which says that more follow.
    #[inline]
    pub fn variable(&mut self, width: u32) -> Result<u64> {
        let (more, mut value, mut shift) = (1 << (width - 1), 0, 0);
        loop {
            let chunk = self.fixed(width)?;
            value |= (chunk & (more - 1)) << shift;
            if chunk & more == 0 {
                return Ok(value);
            }
            shift += width - 1;
            ensure!(shift < 64, "the bitcode is damaged: a number has over 64 bits");
        }
    }

    /// A count of things that take a bit each at least.
    fn count(&mut self, width: u32) -> Result<usize> {
        let count = self.variable(width)?;
        ensure!(count <= self.bits_left() as u64, "the bitcode is cut short");
        Ok(count as usize)
    }

    fn align(&mut self) {
        self.at = self.at.next_multiple_of(32).min(self.bytes.len() * 8);
    }

    fn take_bytes(&mut self, length: u64) -> Result<&'a [u8]> {
        self.align();
        let Some(bytes) = self.bytes[self.at / 8..].get(..length as usize) else {
            bail!("the bitcode is cut short");
        };
        self.at += 8 * bytes.len();
        self.align();
        Ok(bytes)
    }

    #[inline]
    fn scalar(&mut self, encoding: Encoding) -> Result<u64> {
        const CHAR6: &[u8; 64] =
            b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
        match encoding {
            Encoding::Literal(value) => Ok(value),
            Encoding::Fixed(width) => self.fixed(width),
            Encoding::Variable(width) => self.variable(width),
            Encoding::Char6 => Ok(CHAR6[self.fixed(6)? as usize].into()),
            Encoding::Array | Encoding::Blob => bail!("the bitcode is damaged: arrays nest"),
        }
    }

    fn abbreviation(&mut self) -> Result<Abbreviation> {
        let count = self.count(5)?;
        ensure!(count <= 256, "the bitcode is damaged: an abbreviation has {count} fields");
        (0..count).map(|_| self.encoding()).collect()
    }

    fn encoding(&mut self) -> Result<Encoding> {
        if self.fixed(1)? == 1 {
            return Ok(Encoding::Literal(self.variable(8)?));
        }
        Ok(match self.fixed(3)? {
            kind @ (1 | 2) => match (kind, self.variable(5)?) {
                (_, 0) => Encoding::Literal(0),
                (1, width @ 1..=32) => Encoding::Fixed(width as u32),
                (2, width @ 2..=32) => Encoding::Variable(width as u32),
                (_, width) => bail!("the bitcode is damaged: a field has {width} bits"),
            },
            3 => Encoding::Array,
            4 => Encoding::Char6,
            5 => Encoding::Blob,
            kind => bail!("the bitcode is damaged: there is no encoding {kind}"),
        })
    }
}

/// A block that has not been looked into.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    pub kind: u64,
    pub bytes: &'a [u8],
    code_width: u32,
}

impl<'a> Block<'a> {
    /// What follows the magic number of a file.
    pub fn top_level(bytes: &'a [u8]) -> Self {
        Self { kind: u64::MAX, bytes, code_width: 2 }
    }

    pub fn open(self, shared: &SharedAbbreviations) -> Records<'a> {
        let own = shared.0.iter().filter(|(kind, _)| *kind == self.kind);
        Records {
            bits: Bits::new(self.bytes),
            code_width: self.code_width,
            abbreviations: own.map(|(_, abbreviation)| abbreviation.clone()).collect(),
            fields: Vec::with_capacity(64),
            blob: &[],
        }
    }
}

pub enum Entry<'a> {
    /// The code of a record, whose contents are in [`Records::fields`] and [`Records::blob`].
    Record(u64),
    Block(Block<'a>),
}

pub struct Records<'a> {
    bits: Bits<'a>,
    code_width: u32,
    abbreviations: Vec<Abbreviation>,
    pub fields: Vec<u64>,
    pub blob: &'a [u8],
}

impl<'a> Records<'a> {
    /// `None` at the end of the block.
    pub fn next(&mut self) -> Result<Option<Entry<'a>>> {
        // The top level has no mark at its end.
        while self.bits.bits_left() > 0 {
            let bits = &mut self.bits;
            self.fields.clear();
            self.blob = &[];
            match bits.fixed(self.code_width)? {
                0 => break,
                1 => {
                    let (kind, code_width) = (bits.variable(8)?, bits.variable(4)?);
                    ensure!(
                        (2..=32).contains(&code_width),
                        "the bitcode is damaged: a block is malformed"
                    );
                    bits.align();
                    let words = bits.fixed(32)?;
                    let (bytes, code_width) = (bits.take_bytes(4 * words)?, code_width as u32);
                    return Ok(Some(Entry::Block(Block { kind, bytes, code_width })));
                }
                2 => self.abbreviations.push(bits.abbreviation()?),
                3 => {
                    let code = bits.variable(6)?;
                    for _ in 0..bits.count(6)? {
                        self.fields.push(bits.variable(6)?);
                    }
                    return Ok(Some(Entry::Record(code)));
                }
                number => return Ok(Some(Entry::Record(self.abbreviated(number as usize - 4)?))),
            }
        }
        Ok(None)
    }

    /// The code of the next record, passing over any blocks.
    pub fn next_record(&mut self) -> Result<Option<u64>> {
        loop {
            match self.next()? {
                Some(Entry::Block(_)) => {}
                Some(Entry::Record(code)) => return Ok(Some(code)),
                None => return Ok(None),
            }
        }
    }

    fn abbreviated(&mut self, index: usize) -> Result<u64> {
        let Some([code, encodings @ ..]) = self.abbreviations.get(index).map(|it| &**it) else {
            bail!("the bitcode is damaged: there is no abbreviation {index}");
        };
        let code = self.bits.scalar(*code)?;
        for (at, &encoding) in encodings.iter().enumerate() {
            match (encoding, encodings.get(at + 1)) {
                (Encoding::Array, Some(&element)) if !matches!(element, Encoding::Literal(_)) => {
                    for _ in 0..self.bits.count(6)? {
                        self.fields.push(self.bits.scalar(element)?);
                    }
                    break;
                }
                (Encoding::Blob, _) => {
                    let length = self.bits.variable(6)?;
                    self.blob = self.bits.take_bytes(length)?;
                }
                _ => self.fields.push(self.bits.scalar(encoding)?),
            }
        }
        Ok(code)
    }
}

impl SharedAbbreviations {
    /// Reads a `BLOCKINFO` block, where each abbreviation is for the kind of block last named.
    pub fn read(block: Block<'_>) -> Result<Self> {
        const SET_KIND: u64 = 1;
        let (mut shared, mut kind) = (Self::default(), u64::MAX);
        let mut records = block.open(&shared);
        loop {
            let code = records.next_record()?;
            shared.0.extend(records.abbreviations.drain(..).map(|it| (kind, it)));
            ensure!(
                shared.0.len() <= 1024,
                "the bitcode is damaged: it has too many abbreviations"
            );
            match (code, records.fields.first()) {
                (None, _) => return Ok(shared),
                (Some(SET_KIND), Some(&next)) => kind = next,
                _ => {}
            }
        }
    }
}

/// The fields of a record that are still to be read.
#[derive(Clone, Copy)]
pub struct Fields<'r>(pub &'r [u64]);

impl<'r> Fields<'r> {
    #[inline]
    pub fn next(&mut self) -> Result<u64> {
        Ok(self.take(1)?[0])
    }

    /// The next field, or 0 where an older or shorter form of the record has none.
    #[inline]
    pub fn optional(&mut self) -> u64 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    #[inline]
    pub fn take(&mut self, count: u64) -> Result<&'r [u64]> {
        match self.0.split_off(..count as usize) {
            Some(taken) => Ok(taken),
            None => bail!("the bitcode is damaged: a record is too short"),
        }
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u64; N]> {
        let taken = self.take(N as u64)?;
        Ok(std::array::from_fn(|index| taken[index]))
    }

    /// Passes the two bounds of a range of integers of that width.
    pub fn skip_range(&mut self, bits: u64) -> Result<()> {
        let words =
            if bits <= 64 { 2 } else { self.next().map(|it| (it >> 32) + (it & 0xffff_ffff))? };
        self.take(words).map(drop)
    }
}

/// A string that has one field for each byte.
pub fn text(fields: &[u64]) -> String {
    String::from_utf8_lossy(&fields.iter().map(|&byte| byte as u8).collect::<Vec<_>>()).into_owned()
}

/// A number whose lowest bit is its sign.
pub fn signed(field: u64) -> i64 {
    match (field >> 1, field & 1) {
        (magnitude, 0) => magnitude as i64,
        (0, _) => i64::MIN,
        (magnitude, _) => -(magnitude as i64),
    }
}
