//! The table of types.

use wavesmith_ir::Type;

use super::stream::{Fields, Records, text};
use crate::Result;
use crate::types::{Shape, Ty, Types};

const ENTRY_COUNT: u64 = 1;
const VOID: u64 = 2;
const FLOAT: u64 = 3;
const DOUBLE: u64 = 4;
const LABEL: u64 = 5;
const OPAQUE: u64 = 6;
const INTEGER: u64 = 7;
const TYPED_POINTER: u64 = 8;
const HALF: u64 = 10;
const ARRAY: u64 = 11;
const VECTOR: u64 = 12;
const METADATA: u64 = 16;
const LITERAL_STRUCT: u64 = 18;
const STRUCT_NAME: u64 = 19;
const NAMED_STRUCT: u64 = 20;
const FUNCTION: u64 = 21;
const TOKEN: u64 = 22;
const BFLOAT: u64 = 23;
const POINTER: u64 = 25;

pub struct Signature {
    pub result: Ty,
    pub params: Vec<Ty>,
}

enum Entry {
    Value(Ty),
    Function(Signature),
}

/// A type that is not supported holds its error, which matters only if something needed uses it.
#[derive(Default)]
pub struct TypeTable(Vec<Result<Entry>>);

impl TypeTable {
    pub fn read(mut records: Records<'_>, types: &mut Types<'_>) -> Result<Self> {
        let (mut table, mut name) = (Self::default(), None);
        while let Some(code) = records.next_record()? {
            match code {
                ENTRY_COUNT => {}
                STRUCT_NAME => name = Some(text(&records.fields)),
                _ => table.0.push(table.entry(code, Fields(&records.fields), name.take(), types)),
            }
        }
        Ok(table)
    }

    fn entry(
        &self,
        code: u64,
        mut fields: Fields<'_>,
        name: Option<String>,
        types: &mut Types<'_>,
    ) -> Result<Entry> {
        let all = |ids: &[u64]| ids.iter().map(|&id| self.get(id)).collect::<Result<Vec<_>>>();
        Ok(Entry::Value(match code {
            VOID => Ty::VOID,
            HALF => Ty::Plain(Type::F16),
            BFLOAT => Ty::Plain(Type::BF16),
            FLOAT => Ty::Plain(Type::F32),
            DOUBLE => Ty::Plain(Type::F64),
            LABEL | METADATA | TOKEN => Ty::Abstract,
            INTEGER => Ty::Plain(Types::integer(fields.next()?)?),
            POINTER => Ty::Plain(types.pointer(fields.next()?)?),
            TYPED_POINTER => Ty::Plain(types.pointer(fields.0.get(1).copied().unwrap_or(0))?),
            VECTOR => {
                let [lanes, element] = fields.array()?;
                ensure!(fields.optional() == 0, "scalable vectors are not supported");
                Ty::Plain(Types::vector(self.get(element)?, lanes)?)
            }
            ARRAY => {
                let [length, element] = fields.array()?;
                types.literal(Shape::Array { element: self.get(element)?, length })
            }
            LITERAL_STRUCT | NAMED_STRUCT => {
                let shape = Shape::Struct { packed: fields.next()? != 0, fields: all(fields.0)? };
                match code {
                    LITERAL_STRUCT => types.literal(shape),
                    _ => Ty::Aggregate(types.add(shape, name.map(Into::into))),
                }
            }
            OPAQUE => Ty::Aggregate(types.add(Shape::Opaque, name.map(Into::into))),
            FUNCTION => {
                let [is_variadic, result] = fields.array()?;
                ensure!(is_variadic == 0, "variadic functions are not supported");
                return Ok(Entry::Function(Signature {
                    result: self.get(result)?,
                    params: all(fields.0)?,
                }));
            }
            13..=15 => bail!("floats of over 64 bits are not supported"),
            _ => bail!("the type with bitcode number {code} is not supported"),
        }))
    }

    #[inline]
    fn entry_at(&self, id: u64) -> Result<&Entry> {
        match self.0.get(id as usize) {
            Some(entry) => entry.as_ref().map_err(Clone::clone),
            None => bail!("the bitcode is damaged: there is no type {id}"),
        }
    }

    #[inline]
    pub fn get(&self, id: u64) -> Result<Ty> {
        match self.entry_at(id)? {
            Entry::Value(ty) => Ok(*ty),
            Entry::Function(_) => bail!("a value cannot have a function's type"),
        }
    }

    pub fn signature(&self, id: u64) -> Result<&Signature> {
        match self.entry_at(id)? {
            Entry::Function(signature) => Ok(signature),
            Entry::Value(_) => bail!("the bitcode is damaged: a function has a value's type"),
        }
    }
}
