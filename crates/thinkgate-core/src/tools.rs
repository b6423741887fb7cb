//! Tool schemas, and whether a call's arguments fit them.

use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;
use jsonschema::Validator;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value, json};

use crate::text::{excerpt, suggestion};
use crate::{Arguments, FileError, SourceFile};

/// The argument with which an agent asks for a person to look at its call.
pub const REQUEST_REVIEW: &str = "request_review";
const MOST_PROBLEMS_NAMED: usize = 5;

/// Reads from a list of OpenAI, Responses, Anthropic or MCP tools, or an object with `tools`.
#[derive(Clone, Debug, Default)]
pub struct Toolset(Arc<IndexMap<String, Tool>>);

#[derive(Debug)]
pub struct Tool {
    pub name: String,
    pub description: String,
    /// A JSON Schema, or null.
    pub parameters: Value,
    /// What an MCP server claims of it.
    pub read_only: Option<bool>,
    validator: OnceLock<Result<Validator, String>>,
}

impl Toolset {
    pub fn from_json(mut value: Value) -> Result<Self, String> {
        let wrapped =
            ["/tools", "/result/tools"].iter().find_map(|at| value.pointer_mut(at).map(Value::take));
        let Value::Array(entries) = wrapped.unwrap_or(value) else {
            return Err("expected a list of tools, or an object with `tools`".into());
        };
        let mut tools = IndexMap::new();
        for (index, entry) in entries.into_iter().enumerate() {
            // A provider's own tools, such as web search, have a type but no name or schema.
            let hosted = entry["type"].as_str().is_some_and(|kind| kind != "function");
            match Tool::from_json(entry) {
                Some(tool) => drop(tools.insert(tool.name.clone(), tool)),
                None if hosted => {}
                None => return Err(format!("tool {} has no name", index + 1)),
            }
        }
        Ok(Self(Arc::new(tools)))
    }

    /// Reads a file of tools, and refuses a broken schema at once.
    pub fn from_file(file: SourceFile<'_>) -> Result<Self, FileError> {
        let tools: Self = file.json()?;
        let compiled = tools.iter().try_for_each(|tool| tool.validator().map(drop));
        compiled.map_err(|cause| FileError::new(file.name, cause))?;
        Ok(tools)
    }

    pub fn get(&self, name: &str) -> Option<&Tool> {
        self.0.get(name)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Tool> {
        self.0.values()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The list in the Chat Completions form.
    pub fn to_json(&self) -> Value {
        let function = |tool: &Tool| {
            let mut function = json!({"name": tool.name, "description": tool.description});
            if !tool.parameters.is_null() {
                function["parameters"] = tool.parameters.clone();
            }
            json!({"type": "function", "function": function})
        };
        self.iter().map(function).collect()
    }
}

impl Serialize for Toolset {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_json().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Toolset {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_json(Value::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

impl Tool {
    fn from_json(mut entry: Value) -> Option<Self> {
        let inner = ["function", "custom"].iter().find_map(|key| entry.get_mut(key).map(Value::take));
        let mut entry = inner.unwrap_or(entry);
        let schema_keys = ["parameters", "input_schema", "inputSchema"];
        Some(Self {
            name: entry["name"].as_str()?.to_owned(),
            description: entry["description"].as_str().unwrap_or_default().to_owned(),
            parameters: schema_keys
                .iter()
                .find_map(|key| entry.get_mut(key).map(Value::take))
                .unwrap_or_default(),
            read_only: entry["annotations"]["readOnlyHint"].as_bool(),
            validator: OnceLock::new(),
        })
    }

    /// The top-level arguments that the schema declares.
    pub fn properties(&self) -> Option<&Map<String, Value>> {
        self.parameters["properties"].as_object()
    }

    pub fn declares(&self, argument: &str) -> bool {
        self.properties().is_some_and(|properties| properties.contains_key(argument))
    }

    fn validator(&self) -> Result<&Validator, String> {
        let compiled = self.validator.get_or_init(|| {
            let mut schema = if self.parameters.is_null() { true.into() } else { self.parameters.clone() };
            crate::schema::modernise(&mut schema);
            if crate::schema::is_tangled(&schema) {
                return Err(format!(
                    "the references in the schema of `{}` loop or multiply without end",
                    self.name
                ));
            }
            jsonschema::validator_for(&schema)
                .map_err(|error| format!("the schema of `{}` is not valid JSON Schema: {error}", self.name))
        });
        compiled.as_ref().map_err(Clone::clone)
    }

    /// What is wrong with the arguments, in words for the agent. Fails if the schema is broken.
    pub fn problems(&self, arguments: &Arguments) -> Result<Vec<String>, String> {
        let validator = self.validator()?;
        let mut problems = self.undeclared(arguments);
        if !validator.is_valid(arguments.value()) {
            problems.extend(validator.iter_errors(arguments.value()).take(MOST_PROBLEMS_NAMED).map(
                |error| {
                    let cause = excerpt(&error.to_string(), 200);
                    match error.instance_path().as_str().strip_prefix('/') {
                        Some(path) => format!("`{path}`: {cause}"),
                        None => cause,
                    }
                },
            ));
        }
        Ok(problems)
    }

    /// A tool either ignores an argument that it does not declare or fails on it, so a schema that
    /// is silent about other properties is read as closed.
    fn undeclared(&self, arguments: &Arguments) -> Vec<String> {
        const OPENERS: [&str; 8] = [
            "additionalProperties",
            "unevaluatedProperties",
            "patternProperties",
            "allOf",
            "anyOf",
            "oneOf",
            "$ref",
            "if",
        ];
        let Some(properties) = self.properties() else { return Vec::new() };
        arguments
            .iter()
            .filter(|(name, _)| !properties.contains_key(*name) && *name != REQUEST_REVIEW)
            .filter(|_| OPENERS.iter().all(|keyword| self.parameters.get(keyword).is_none()))
            .take(MOST_PROBLEMS_NAMED)
            .map(|(name, _)| {
                let advice = suggestion(name, properties.keys().map(String::as_str));
                format!("there is no argument `{}` ({advice})", excerpt(name, 60))
            })
            .collect()
    }
}
