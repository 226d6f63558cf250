//! Blocks of constants. A constant's number as a value is also its index among the constants.

use wavesmith_ir::{Op, Type};

use super::operators;
use super::stream::{Fields, Records, signed, text};
use super::types::TypeTable;
use crate::Result;
use crate::constant::{ConstantId, Form, Operation};
use crate::types::{Shape, Ty};
use crate::unit::Unit;

const SET_TYPE: u64 = 1;
const NULL: u64 = 2;
const UNDEF: u64 = 3;
const INTEGER: u64 = 4;
const WIDE_INTEGER: u64 = 5;
const FLOAT: u64 = 6;
const AGGREGATE: u64 = 7;
const STRING: u64 = 8;
const TERMINATED_STRING: u64 = 9;
const BINARY: u64 = 10;
const CAST: u64 = 11;
const OLD_ADDRESS: u64 = 12;
const SELECT: u64 = 13;
const COMPARE: u64 = 17;
const OLD_ADDRESS_IN_BOUNDS: u64 = 20;
const DATA: u64 = 22;
const OLD_ADDRESS_IN_RANGE: u64 = 24;
const POISON: u64 = 26;
const INLINE_ASM: u64 = 30;
const ADDRESS_IN_RANGE: u64 = 31;
const ADDRESS: u64 = 32;

pub fn read(mut records: Records<'_>, table: &TypeTable, unit: &mut Unit<'_>) -> Result<()> {
    let mut ty = Ok(Ty::Plain(Type::I32));
    while let Some(code) = records.next_record()? {
        let mut fields = Fields(&records.fields);
        if code == SET_TYPE {
            ty = table.get(fields.next()?);
            continue;
        }
        match ty.clone().and_then(|ty| Ok((ty, form(code, fields, ty, table, unit)?))) {
            Ok((ty, form)) => unit.constants.add(ty, form),
            Err(error) => unit.constants.add(Ty::Abstract, Form::Unsupported(error.message)),
        };
    }
    Ok(())
}

fn ids<'r>(fields: impl IntoIterator<Item = &'r u64>) -> Vec<ConstantId> {
    fields.into_iter().map(|&id| ConstantId::try_from(id).unwrap_or(ConstantId::MAX)).collect()
}

fn form(
    code: u64,
    mut fields: Fields<'_>,
    ty: Ty,
    table: &TypeTable,
    unit: &Unit<'_>,
) -> Result<Form> {
    let expression = |operation, operands: &[u64]| Form::Expression(operation, ids(operands));
    Ok(match code {
        NULL => Form::Zero,
        UNDEF | POISON => Form::Undef,
        INTEGER => Form::Bits(i128::from(signed(fields.next()?)) as u128),
        WIDE_INTEGER => {
            let [low, high] = [fields.next()?, fields.optional()].map(|word| signed(word) as u64);
            Form::Bits(u128::from(high) << 64 | u128::from(low))
        }
        FLOAT => Form::Bits(fields.next()?.into()),
        AGGREGATE => Form::Elements(ids(fields.0)),
        STRING | TERMINATED_STRING | DATA => {
            let element = match unit.types.shape(ty) {
                Some(&Shape::Array { element, .. }) => unit.types.plain(element)?,
                _ => unit.types.plain(ty)?.element(),
            };
            let width = element.bytes() as usize;
            ensure!(
                !element.is_vector() && width <= 8,
                "the bitcode is damaged: data of type {element}"
            );
            let elements = fields.0.iter().chain((code == TERMINATED_STRING).then_some(&0));
            Form::Bytes(
                elements.flat_map(|bits| bits.to_le_bytes().into_iter().take(width)).collect(),
            )
        }
        BINARY => {
            expression(Operation::Binary(operators::binary(fields.next()?, ty)?), fields.take(2)?)
        }
        COMPARE => {
            let [_, left, right, predicate] = fields.array()?;
            expression(Operation::Binary(operators::comparison(predicate)?), &[left, right])
        }
        SELECT => expression(Operation::Select, fields.take(3)?),
        CAST => {
            let [cast, _, operand] = fields.array()?;
            expression(Operation::Cast(operators::cast(cast)?), &[operand])
        }
        OLD_ADDRESS | OLD_ADDRESS_IN_BOUNDS | OLD_ADDRESS_IN_RANGE | ADDRESS | ADDRESS_IN_RANGE => {
            let pointee = table.get(fields.next()?)?;
            let flags = match code {
                OLD_ADDRESS => 0,
                OLD_ADDRESS_IN_BOUNDS => 1,
                OLD_ADDRESS_IN_RANGE => fields.next()? & 1,
                _ => fields.next()?,
            };
            if code == ADDRESS_IN_RANGE {
                let bits = fields.next()?;
                fields.skip_range(bits)?;
            }
            // Each operand comes after its type.
            let operands = ids(fields.0.iter().skip(1).step_by(2));
            let flags = operators::flags(Op::PtrAdd, flags);
            Form::Expression(Operation::Address { pointee, flags }, operands)
        }
        INLINE_ASM => {
            let [_, properties] = fields.array()?;
            let mut string = || fields.next().and_then(|length| fields.take(length)).map(text);
            let (text, constraints) = (string()?, string()?);
            Form::Assembly(Box::new(crate::body::Assembly {
                text,
                constraints,
                side_effects: properties & 1 != 0,
            }))
        }
        _ => bail!("the constant expression with bitcode number {code} is not supported"),
    })
}
