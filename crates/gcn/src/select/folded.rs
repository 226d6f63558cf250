//! Sums of pointers that the accesses which use them are likely to fold.
//!
//! Selecting one of 64 bits takes up to five instructions, nearly always for nothing. So these
//! wait until something asks for their words.

use cranelift_entity::EntityRef;
use wavesmith_ir::analysis::constant_step;
use wavesmith_ir::{AddressSpace, Op, Value};

use super::Selector;
use super::address::Route;

impl Selector<'_> {
    /// By value: how many of its uses would fold it. It waits if those are all.
    pub(super) fn count_folding_uses(&mut self) -> Vec<u32> {
        let (function, uniformity) = (self.function, self.uniformity);
        let has_split_form = self.route(AddressSpace::GLOBAL) == Route::Global;
        let mut counts = vec![0; function.value_count()];
        for &block in uniformity.layout.order().iter().rev() {
            self.ir_block = block;
            for &user in function.blocks[block].insts.iter().rev() {
                let is_access = match function.op(user) {
                    Op::Load | Op::Store => true,
                    Op::PtrAdd if counts[user.index()] == self.uses[user] => false,
                    _ => continue,
                };
                let pointer = function.arg(user, 0);
                if function.op(pointer) != Op::PtrAdd {
                    continue;
                }
                let fits = |step| self.fits_offset(Route::Global, step);
                // One that is asked for after all must not move into a loop.
                let folds = if constant_step(function, pointer).is_some() {
                    is_access && function[pointer].block == block
                } else {
                    has_split_form
                        && self.is_split(pointer)
                        && (is_access || constant_step(function, user).is_some_and(fits))
                };
                counts[pointer.index()] += u32::from(folds);
            }
        }
        counts
    }

    fn is_split(&self, pointer: Value) -> bool {
        let space = self.function.ty(pointer).address_space();
        matches!(space, Some(AddressSpace::GLOBAL | AddressSpace::CONSTANT))
            && !self.is_uniform(pointer)
            && self.uniform_base(pointer).is_some()
    }
}
