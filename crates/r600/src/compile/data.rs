//! The constant variables, which follow the code in `.text`.

use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;
use wavesmith_ir::{Global, GlobalId};

use crate::Object;
use crate::isa::Control;
use crate::object::{Datum, FUNCTION_ALIGN};

const MAX_BYTES: u64 = 1 << 28;

#[derive(Default)]
pub(super) struct Data {
    offsets: FxHashMap<GlobalId, u32>,
    symbols: Vec<Datum>,
    bytes: Vec<u8>,
}

impl Data {
    /// Places a variable when it is first asked for.
    pub fn offset_of(
        &mut self,
        id: GlobalId,
        globals: &PrimaryMap<GlobalId, Global>,
    ) -> Result<u32, String> {
        if let Some(&offset) = self.offsets.get(&id) {
            return Ok(offset);
        }
        let global = &globals[id];
        let initializer =
            global.initializer.as_ref().filter(|_| global.constant && global.pointers.is_empty());
        let Some(initializer) =
            initializer.filter(|_| self.bytes.len() as u64 + global.size <= MAX_BYTES)
        else {
            return Err(format!(
                "`{}` must be a defined constant that holds no address, within 256 MiB, on the R600 family",
                global.name
            ));
        };
        let offset =
            self.bytes.len().next_multiple_of((global.align as usize).clamp(1, FUNCTION_ALIGN));
        self.bytes.resize(offset, 0);
        self.bytes.extend(initializer);
        self.bytes.resize(offset + global.size as usize, 0);
        self.symbols.push(Datum { name: global.name.clone(), offset, size: global.size as usize });
        self.offsets.insert(id, offset as u32);
        Ok(offset as u32)
    }

    /// Lays out `.text`. `literals` has, for each function, the literals that hold an offset into the data.
    pub fn link(self, object: &mut Object, literals: Vec<Vec<(usize, usize)>>) {
        let mut start = 0;
        for function in &mut object.functions {
            function.offset = start;
            start = (start + 8 * function.program.size()).next_multiple_of(FUNCTION_ALIGN);
        }
        for (index, literals) in literals.into_iter().enumerate() {
            object.align_text(FUNCTION_ALIGN);
            let (function, mut literals) =
                (&mut object.functions[index], literals.into_iter().peekable());
            let clauses = function.program.control.iter_mut().filter_map(|inst| {
                if let Control::Alu(call, groups) = inst {
                    Some((call.address, groups))
                } else {
                    None
                }
            });
            for (clause, (address, groups)) in clauses.enumerate() {
                let mut dword = 0;
                for group in groups {
                    dword += 2 * group.insts.len();
                    for literal in &mut group.literals {
                        if literals.next_if_eq(&(clause, dword)).is_some() {
                            *literal = literal.wrapping_add(start as u32);
                            object
                                .relocations
                                .push(function.offset + 8 * address as usize + 4 * dword);
                        }
                        dword += 1;
                    }
                }
            }
            object.text.extend(function.program.encode(object.processor.generation));
        }
        if !self.symbols.is_empty() {
            object.align_text(FUNCTION_ALIGN);
            object.text.extend(self.bytes);
            object.data = self
                .symbols
                .into_iter()
                .map(|datum| Datum { offset: start + datum.offset, ..datum })
                .collect();
        }
    }
}
