//! The seeded source of garbage and of the order in which waves run.

/// SplitMix64.
pub struct Random(u64);

impl Random {
    pub fn new(seed: u64) -> Random {
        Random(seed)
    }

    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.bits()) * bound as u128) >> 64) as usize
    }

    /// Much cheaper than a fresh number for each word, and as useless to a kernel.
    fn garbage(&mut self) -> impl Iterator<Item = u32> + use<> {
        let [start, step] = [self.bits() as u32, self.bits() as u32 | 1];
        (0..u32::MAX).map(move |index| start.wrapping_add(index.wrapping_mul(step)))
    }

    pub fn fill_words(&mut self, words: &mut [u32]) {
        words.iter_mut().zip(self.garbage()).for_each(|(word, garbage)| *word = garbage);
    }

    pub fn fill_bytes(&mut self, bytes: &mut [u8]) {
        let (words, rest) = bytes.as_chunks_mut();
        words
            .iter_mut()
            .zip(self.garbage())
            .for_each(|(word, garbage)| *word = garbage.to_le_bytes());
        rest.fill(self.bits() as u8);
    }
}
