//! The prompts. They depend on nothing but the inputs, so the same inputs never cost twice.

use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment};
use serde_json::Value;

static TEMPLATES: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    let syntax = SyntaxConfig::builder().trim_blocks(true).keep_trailing_newline(true).build();
    environment.set_syntax(syntax.expect("the default delimiters are valid"));
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    // A checkout may have changed the line ends.
    environment.set_loader(|name| {
        Ok(FOLDER.get_file(name).and_then(|file| file.contents_utf8()).map(|text| text.replace("\r\n", "\n")))
    });
    environment
});

static FOLDER: include_dir::Dir<'_> = include_dir::include_dir!("$CARGO_MANIFEST_DIR/src/prompts");

pub fn render(template: &str, values: &Value) -> String {
    let text = TEMPLATES.get_template(template).and_then(|template| template.render(Serde(values)));
    text.expect("the built-in prompts render").trim_end().to_owned()
}
