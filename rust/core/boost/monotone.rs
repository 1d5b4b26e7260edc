//! Resolves the `monotone` parameter to the encoder's fields.

use crate::data::{ColumnKind, Encoder, KeyType, quoted};
use crate::values::no_such_column;
use crate::{Error, Result};

/// What a constraint means for one field or slot.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Constraint {
    #[default]
    Free,
    /// The score must not fall (1) or rise (-1) with the field's codes. No other feature may read it.
    Sign(i8),
    /// Not read at all. So is a calendar part of a constrained time, since it goes round in a cycle.
    Unused,
}

pub(super) fn field_signs(encoder: &Encoder, signs: &[(String, i8)]) -> Result<Vec<Constraint>> {
    if encoder.outputs() > 2 && signs.iter().any(|(_, sign)| *sign != 0) {
        return Err(Error::unsupported(
            "monotone can't hold with more than two classes, whose probabilities can't all rise",
        ));
    }
    let mut constraints = vec![Constraint::Free; encoder.width()];
    let names = Vec::from_iter(
        (0..encoder.width()).filter(|_| !signs.is_empty()).map(|at| encoder.column_name(at)),
    );
    for (name, sign) in signs.iter().filter(|(_, sign)| *sign != 0) {
        let Some(at) = names.iter().position(|own| own == name) else {
            // A model is constant in a column that it doesn't read.
            let index = name.strip_prefix('x').and_then(|index| index.parse::<usize>().ok());
            let is_slot = index.is_some_and(|index| index < encoder.input_width());
            if (encoder.is_sparse() && !encoder.is_hashed() && is_slot)
                || encoder.columns().any(|column| column.0 == name)
            {
                continue;
            }
            let why = no_such_column(name, names.iter().map(String::as_str));
            return Err(Error::data(format!("monotone: {why}")));
        };
        let sign = match encoder.fields().get(at) {
            Some(field) if field.kind.is_numeric() => *sign,
            None => *sign,
            Some(field) if is_boolean(field) => {
                // The codes are in the order in which the values first occurred.
                if field.vocabulary.key(0) == "true" { -sign } else { *sign }
            }
            Some(_) => {
                return Err(Error::data(format!(
                    "monotone: column {} holds categories, which have no order; \
                     if they are numbers, list it in numeric",
                    quoted(name)
                )));
            }
        };
        let same_column = names.iter().zip(&mut constraints).filter(|(own, _)| *own == name);
        same_column.for_each(|(_, constraint)| *constraint = Constraint::Unused);
        constraints[at] = Constraint::Sign(sign);
    }
    Ok(constraints)
}

fn is_boolean(field: &crate::data::Field) -> bool {
    let keys = &field.vocabulary;
    field.kind == ColumnKind::Category && keys.key_type() == KeyType::Bool && !keys.is_empty()
}
