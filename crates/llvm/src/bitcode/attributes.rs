//! Attribute groups, and the lists that give one group to each parameter.

use rustc_hash::FxHashMap;
use wavesmith_ir::Extension;

use super::stream::{Fields, Records, text};
use super::types::TypeTable;
use crate::Result;
use crate::attributes::{FunctionAttributes, ParamAttributes};
use crate::unit::checked_alignment;

const ALIGN: u64 = 1;
const ALWAYS_INLINE: u64 = 2;
const BY_VALUE: u64 = 3;
const IN_REGISTER: u64 = 5;
const NO_ALIAS: u64 = 9;
const NO_INLINE: u64 = 14;
const READ_NONE: u64 = 20;
const READ_ONLY: u64 = 21;
const SIGN_EXTEND: u64 = 24;
const ZERO_EXTEND: u64 = 34;
const OPTIMIZE_NONE: u64 = 37;
const WRITE_ONLY: u64 = 52;
const BY_REF: u64 = 69;

/// What a group applies to. Parameters count from 1.
pub const RESULT: u64 = 0;
const FUNCTION: u64 = u32::MAX as u64;

enum Attribute<'r> {
    /// A kind, and its number or type if it has one.
    Known(u64, u64),
    String(&'r [u64], &'r [u64]),
}

#[derive(Default)]
pub struct AttributeTable {
    /// What each group applies to, and its attributes, still encoded.
    groups: FxHashMap<u64, (u64, Vec<u64>)>,
    lists: Vec<Vec<u64>>,
}

impl AttributeTable {
    pub fn read_groups(&mut self, mut records: Records<'_>) -> Result<()> {
        while records.next_record()?.is_some() {
            let mut fields = Fields(&records.fields);
            let [id, place] = fields.array()?;
            self.groups.insert(id, (place, fields.0.to_vec()));
        }
        Ok(())
    }

    pub fn read_lists(&mut self, mut records: Records<'_>) -> Result<()> {
        while records.next_record()?.is_some() {
            self.lists.push(records.fields.clone());
        }
        Ok(())
    }

    /// Lists count from 1, and 0 is the empty one.
    fn for_each(
        &self,
        list: u64,
        place: u64,
        mut take: impl FnMut(Attribute<'_>) -> Result<()>,
    ) -> Result<()> {
        let groups = self.lists.get((list as usize).wrapping_sub(1)).into_iter().flatten();
        for (_, encoded) in groups.filter_map(|id| self.groups.get(id)).filter(|it| it.0 == place) {
            let mut fields = Fields(encoded);
            while !fields.0.is_empty() {
                take(attribute(&mut fields)?)?;
            }
        }
        Ok(())
    }

    pub fn of_function(&self, list: u64) -> Result<FunctionAttributes> {
        let mut attributes = FunctionAttributes::default();
        self.for_each(list, FUNCTION, |attribute| {
            match attribute {
                Attribute::Known(ALWAYS_INLINE, _) => attributes.known.always_inline = true,
                Attribute::Known(NO_INLINE, _) => attributes.known.no_inline = true,
                Attribute::Known(OPTIMIZE_NONE, _) => attributes.optimize_none = true,
                Attribute::String(key, value) => attributes.set(&text(key), &text(value))?,
                Attribute::Known(..) => {}
            }
            Ok(())
        })?;
        Ok(attributes)
    }

    pub fn of_param(&self, list: u64, place: u64, types: &TypeTable) -> Result<ParamAttributes> {
        let mut attributes = ParamAttributes::default();
        self.for_each(list, place, |attribute| {
            match attribute {
                Attribute::Known(ALIGN, bytes) => attributes.align = checked_alignment(bytes)?,
                Attribute::Known(BY_VALUE, ty) => attributes.by_value = Some(types.get(ty)?),
                Attribute::Known(BY_REF, ty) => attributes.by_ref = Some(types.get(ty)?),
                Attribute::Known(IN_REGISTER, _) => attributes.in_register = true,
                Attribute::Known(NO_ALIAS, _) => attributes.no_alias = true,
                Attribute::Known(READ_NONE | READ_ONLY, _) => attributes.read_only = true,
                Attribute::Known(WRITE_ONLY, _) => attributes.write_only = true,
                Attribute::Known(SIGN_EXTEND, _) => attributes.extension = Extension::Sign,
                Attribute::Known(ZERO_EXTEND, _) => attributes.extension = Extension::Zero,
                Attribute::String(key, _) => ParamAttributes::check_key(&text(key))?,
                _ => {}
            }
            Ok(())
        })?;
        Ok(attributes)
    }
}

fn attribute<'r>(fields: &mut Fields<'r>) -> Result<Attribute<'r>> {
    let string = |fields: &mut Fields<'r>| -> Result<&'r [u64]> {
        let string = fields.take(fields.0.iter().take_while(|&&byte| byte != 0).count() as u64)?;
        fields.next().map(|_| string)
    };
    Ok(match fields.next()? {
        0 | 5 => Attribute::Known(fields.next()?, u64::MAX),
        1 | 6 => Attribute::Known(fields.next()?, fields.next()?),
        3 => Attribute::String(string(fields)?, &[]),
        4 => Attribute::String(string(fields)?, string(fields)?),
        form @ (7 | 8) => {
            let (kind, ranges) = (fields.next()?, if form == 7 { 1 } else { fields.next()? });
            let bits = fields.next()?;
            (0..ranges).try_for_each(|_| fields.skip_range(bits))?;
            Attribute::Known(kind, u64::MAX)
        }
        form => bail!("attributes of form {form} are not supported"),
    })
}
