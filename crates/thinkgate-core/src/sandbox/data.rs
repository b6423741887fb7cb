//! JSON as a script sees it. `strict` is the prototype that makes a missing field throw.

use rquickjs::object::Property;
use rquickjs::{Array, IntoJs, Object, Result, Value as Js};
use serde_json::Value;

/// Converts a value unless `kept` already has it at `slot`.
pub fn hand_over<'js>(
    value: &Value,
    slot: usize,
    kept: &Array<'js>,
    strict: &Object<'js>,
) -> Result<Js<'js>> {
    if let Some(known) = kept.get(slot)? {
        return Ok(known);
    }
    let converted = to_js(value, strict)?;
    kept.set(slot, converted.clone())?;
    Ok(converted)
}

/// Anything but an object becomes an empty one.
pub fn object_to_js<'js>(value: &Value, strict: &Object<'js>) -> Result<Js<'js>> {
    let object = Object::new_proto(strict.ctx().clone(), Some(strict))?;
    for (name, member) in value.as_object().into_iter().flatten() {
        // Defined rather than assigned, so that a key such as `__proto__` stays data.
        object.prop(name.as_str(), Property::from(to_js(member, strict)?).enumerable())?;
    }
    Ok(object.into_value())
}

pub fn to_js<'js>(value: &Value, strict: &Object<'js>) -> Result<Js<'js>> {
    const LARGEST_EXACT_INTEGER: u64 = 1 << 53;
    let ctx = strict.ctx();
    match value {
        Value::Null => Ok(Js::new_null(ctx.clone())),
        Value::Bool(truth) => truth.into_js(ctx),
        // As floats, two long ids could compare equal.
        Value::Number(id) if id.as_u64().is_some_and(|id| id > LARGEST_EXACT_INTEGER) => {
            id.to_string().into_js(ctx)
        }
        Value::Number(number) => Ok(Js::new_number(ctx.clone(), number.as_f64().unwrap_or(f64::NAN))),
        Value::String(text) => text.as_str().into_js(ctx),
        Value::Array(items) => {
            let array = Array::new(ctx.clone())?;
            items.iter().enumerate().try_for_each(|(index, item)| array.set(index, to_js(item, strict)?))?;
            Ok(array.into_value())
        }
        Value::Object(_) => object_to_js(value, strict),
    }
}
