//! The part of a user's output schema that any server can hold a model to as it writes.

use serde_json::{Map, Value, json};

/// The types, fields and choices of an object or an array. Bounds and patterns are left to the
/// host. Nothing, if the schema has references or alternatives.
pub fn of(schema: &Value) -> Option<Value> {
    plain(schema).filter(|_| schema["type"] == "object" || schema["type"] == "array")
}

fn plain(schema: &Value) -> Option<Value> {
    let has = |keyword: &str| schema.get(keyword).is_some();
    if ["$ref", "allOf", "anyOf", "oneOf", "if", "prefixItems"]
        .into_iter()
        .any(has)
    {
        return None;
    }
    let choices = (schema.get("enum").cloned()).or(schema.get("const").map(|one| json!([one])));
    Some(match (schema["type"].as_str(), choices) {
        (Some(kind), Some(choices)) => json!({"type": kind, "enum": choices}),
        (None, Some(choices)) => json!({"enum": choices}),
        (Some("array"), _) => json!({"type": "array", "items": plain(schema.get("items")?)?}),
        (Some("object"), _) => {
            let field = |(name, field): (&String, &Value)| Some((name.clone(), plain(field)?));
            let fields = schema["properties"].as_object()?.iter().map(field);
            let fields: Map<String, Value> = fields.collect::<Option<_>>()?;
            let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
            let listed = |name: &Value| name.as_str().is_some_and(|it| fields.contains_key(it));
            required.iter().all(listed).then_some(())?;
            json!({"type": "object", "properties": fields, "required": required, "additionalProperties": false})
        }
        _ => json!({"type": schema.get("type")?}),
    })
}
