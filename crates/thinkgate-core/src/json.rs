//! JSON that borrows from its text, which is how tool results are held: it parses twice as fast.

pub use serde_json_borrow::{OwnedValue as OwnedJson, Value as Json};

/// Of a repeated key the last one counts, as it does for a script.
pub fn member<'a>(object: &'a Json<'a>, name: &str) -> Option<&'a Json<'a>> {
    object.as_object()?.as_vec().iter().rfind(|(key, _)| **key == *name).map(|(_, value)| value)
}

/// Whether the test holds for the value or for anything inside it, keys included.
pub fn any_within(value: &Json<'_>, test: &impl Fn(&Json<'_>) -> bool) -> bool {
    match value {
        Json::Array(items) => items.iter().any(|item| any_within(item, test)),
        Json::Object(members) => {
            members.iter().any(|(name, member)| test(&name.into()) || any_within(member, test))
        }
        scalar => test(scalar),
    }
}
