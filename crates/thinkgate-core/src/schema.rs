//! Tool schemas as providers and older drafts spell them, brought to today's JSON Schema.

use serde_json::{Map, Value, json};

/// Keywords whose values are data.
const DATA: [&str; 4] = ["enum", "const", "default", "examples"];
/// Keywords whose members are named by the schema's author.
const NAMED: [&str; 4] = ["properties", "patternProperties", "$defs", "definitions"];

pub fn modernise(schema: &mut Value) {
    match schema {
        Value::Array(schemas) => schemas.iter_mut().for_each(modernise),
        Value::Object(keywords) => {
            respell(keywords);
            for (keyword, value) in
                keywords.iter_mut().filter(|(keyword, _)| !DATA.contains(&keyword.as_str()))
            {
                match value.as_object_mut().filter(|_| NAMED.contains(&keyword.as_str())) {
                    Some(members) => members.values_mut().for_each(modernise),
                    None => modernise(value),
                }
            }
        }
        _ => {}
    }
}

/// Whether references multiply the schemas that apply to one value beyond all use. Validation has no
/// deadline, and forty alternatives that each refer twice to the next would never end.
pub fn is_tangled(root: &Value) -> bool {
    const MOST_STEPS: usize = 200_000;
    const SAME_VALUE: [&str; 7] = ["allOf", "anyOf", "oneOf", "not", "if", "then", "else"];
    let target = |schema: &Value| root.pointer(schema.get("$ref")?.as_str()?.strip_prefix('#')?);
    let (mut unread, mut applied) = (vec![root], Vec::new());
    while let Some(value) = unread.pop() {
        applied.extend(target(value));
        unread.extend(value.as_array().into_iter().flatten());
        unread.extend(value.as_object().into_iter().flat_map(Map::values));
    }
    for _ in 0..MOST_STEPS {
        let Some(schema) = applied.pop() else { return false };
        applied.extend(target(schema));
        applied.extend(schema.as_array().into_iter().flatten());
        applied.extend(SAME_VALUE.iter().filter_map(|keyword| schema.get(keyword)));
    }
    true
}

fn respell(keywords: &mut Map<String, Value>) {
    keywords.remove("$schema");
    if let Some(Value::String(written)) = keywords.get("type") {
        let is_nullable = keywords.get("nullable").is_some_and(|nullable| nullable == true);
        match type_named(&written.to_lowercase()) {
            "any" => keywords.remove("type"),
            kind if is_nullable => keywords.insert("type".into(), json!([kind, "null"])),
            kind => keywords.insert("type".into(), kind.into()),
        };
    }
    for (exclusive, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if let Some(Value::Bool(is_exclusive)) = keywords.get(exclusive) {
            match keywords.get(bound).filter(|_| *is_exclusive).cloned() {
                Some(limit) => keywords.insert(exclusive.into(), limit),
                None => keywords.remove(exclusive),
            };
        }
    }
    if let Some(tuple) = keywords.get("items").filter(|items| items.is_array()).cloned() {
        keywords.insert("prefixItems".into(), tuple);
        keywords.insert("items".into(), keywords.get("additionalItems").cloned().unwrap_or(true.into()));
    }
    // Dialects of regular expressions differ, and one keyword must not make a tool uncallable.
    let is_unreadable = |pattern: &Value| jsonschema::validator_for(&json!({"pattern": pattern})).is_err();
    if keywords.get("pattern").is_some_and(is_unreadable) {
        keywords.remove("pattern");
    }
}

fn type_named(written: &str) -> &str {
    match written {
        "float" | "double" => "number",
        "int" => "integer",
        "str" => "string",
        "bool" => "boolean",
        "dict" => "object",
        "list" | "tuple" => "array",
        standard => standard,
    }
}
