//! Data, and kernel descriptors.

use std::fmt::{Result, Write};

use wavesmith_object::descriptor::{ENTRY_OFFSET, SIZE};
use wavesmith_object::{KernelDescriptor, KernelSymbol, Place, RelocationKind, SectionKind};

use super::{Cursor, Listing, quoted};

const DWORDS_IN_A_LINE: usize = 8;
/// Fewer zeros than this are written out.
const SHORTEST_ZEROS: usize = 16;

impl<'a> Listing<'a> {
    pub(super) fn data(&mut self, cursor: &mut Cursor) -> Result {
        let mut at = 0;
        while at < cursor.section.size() {
            if let Some((name, descriptor)) = self.descriptor_at(cursor, at) {
                cursor.symbols = &cursor.symbols[1..];
                at += SIZE as u64;
                cursor.relocations = &cursor.relocations
                    [cursor.relocations.partition_point(|relocation| relocation.offset < at)..];
                self.descriptor(name, &descriptor)?;
                continue;
            }
            self.labels(cursor, at)?;
            let end = self.next_symbol(cursor);
            if cursor.section.kind == SectionKind::Bss {
                writeln!(self.out, "\t.zero {}", end - at)?;
            } else {
                self.bytes(cursor, at, end)?;
            }
            at = end;
        }
        Ok(())
    }

    /// The kernel whose descriptor is here, if directives can state all of it.
    fn descriptor_at(&self, cursor: &Cursor, at: u64) -> Option<(&'a str, KernelDescriptor)> {
        let (target, (&first, others)) = (self.object.target, cursor.symbols.split_first()?);
        let symbol = &self.object.symbols[first];
        let is_alone =
            others.first().is_none_or(|&next| self.object.symbols[next].value >= at + SIZE as u64);
        let found =
            self.kernels.binary_search_by_key(&(first as u32), |kernel| kernel.symbol.0).ok();
        let KernelSymbol { name, descriptor, .. } = self.kernels[found.filter(|_| {
            is_alone && symbol.value == at && symbol.place == Place::Section(cursor.id)
        })?];
        let mut bytes = *cursor.section.bytes[at as usize..].first_chunk::<SIZE>()?;
        bytes[ENTRY_OFFSET..][..8].fill(0);
        // The allocation may be rounded up past the last SGPR, where only the reserved ones can reach.
        let plain = KernelDescriptor {
            entry_offset: 0,
            next_free_sgpr: descriptor.next_free_sgpr.min(target.addressable_sgprs()),
            ..descriptor
        };
        let choices =
            [plain, KernelDescriptor { reserve_vcc: true, reserve_flat_scratch: true, ..plain }];
        choices
            .into_iter()
            .find(|choice| choice.to_bytes(target) == Ok(bytes))
            .map(|choice| (name, choice))
    }

    fn descriptor(&mut self, name: &str, descriptor: &KernelDescriptor) -> Result {
        writeln!(self.out, "\t.amdhsa_kernel {}", quoted(name, self.object.target))?;
        for (directive, value) in descriptor.directives(self.object.target) {
            writeln!(self.out, "\t\t{directive} {value}")?;
        }
        writeln!(self.out, "\t.end_amdhsa_kernel")
    }

    /// The bytes from `at` to `end`, with the relocations among them.
    pub(super) fn bytes(&mut self, cursor: &mut Cursor, mut at: u64, end: u64) -> Result {
        while let [relocation, rest @ ..] = cursor.relocations
            && relocation.offset < end
        {
            cursor.relocations = rest;
            let width = relocation.kind.width() as u64;
            if relocation.offset < at || relocation.offset + width > end || width < 4 {
                writeln!(
                    self.out,
                    "\t; a relocation against {} is left out",
                    self.reference(relocation)
                )?;
                continue;
            }
            self.plain_bytes(&cursor.section.bytes[at as usize..relocation.offset as usize])?;
            let text = match relocation.kind {
                RelocationKind::Abs64 => self.reference(relocation).replacen("@abs64", "", 1),
                RelocationKind::Rel32 => self.reference(relocation) + "-.",
                _ => self.reference(relocation),
            };
            writeln!(self.out, "\t{} {text}", if width == 8 { ".quad" } else { ".long" })?;
            at = relocation.offset + width;
        }
        self.plain_bytes(&cursor.section.bytes[at as usize..end as usize])
    }

    fn plain_bytes(&mut self, mut bytes: &[u8]) -> Result {
        while !bytes.is_empty() {
            let (zeros, dwords) =
                (bytes.iter().take_while(|&&byte| byte == 0).count() / 4 * 4, bytes.as_chunks().0);
            let (directive, values, length): (_, Vec<String>, _) = if zeros >= SHORTEST_ZEROS {
                (".zero", vec![zeros.to_string()], zeros)
            } else if dwords.is_empty() {
                (".byte", bytes.iter().map(|byte| format!("{byte:#04x}")).collect(), bytes.len())
            } else {
                let line = &dwords[..dwords.len().min(DWORDS_IN_A_LINE)];
                (
                    ".long",
                    line.iter()
                        .map(|dword| format!("{:#010x}", u32::from_le_bytes(*dword)))
                        .collect(),
                    4 * line.len(),
                )
            };
            writeln!(self.out, "\t{directive} {}", values.join(", "))?;
            bytes = &bytes[length..];
        }
        Ok(())
    }
}
