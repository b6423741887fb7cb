//! Recognises a script whose top level cannot hold state, and so need not run again for each check.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::has_word;

/// A top-level function, with its text as the engine gives it.
pub struct Declared {
    pub name: String,
    pub text: String,
}

pub struct Stateless {
    /// With every function bound as a constant, on the lines where it was.
    pub source: String,
    /// Every top-level name. Once their values are frozen, nothing in the script can change.
    pub names: Vec<String>,
}

/// The script, if all that is left of it without its functions is constants of literal data.
/// Anything else could hide state where freezing does not reach, as a closure or a `Map` does.
pub fn recognise(source: &str, functions: &[Declared]) -> Option<Stateless> {
    // Comments, strings and regular expressions, which no division can be mistaken for.
    static QUOTED: LazyLock<Regex> = crate::pattern!(
        r#"//.*|/\*(?s:.*?)\*/|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|([=\[,:])[ \n]*/(?:[^/*\\\n]|\\.)(?:[^/\\\n]|\\.)*/"#
    );
    // A script could take the failure to change a frozen constant in its stride.
    if ["catch", "finally", "Reflect", "eval"].iter().any(|word| has_word(source, word)) {
        return None;
    }
    // A class is a function too, but its static members are state.
    if functions.iter().any(|function| words(&function.text).next() == Some("class")) {
        return None;
    }
    let (mut rest, mut constant) = (source.to_owned(), source.to_owned());
    let is_declaration = |function: &&Declared| source.contains(&format!("function {}(", function.name));
    for Declared { text, .. } in functions {
        let at = rest.find(text)?;
        rest.replace_range(at..at + text.len(), "");
    }
    let rest = QUOTED.replace_all(&rest, "$1");
    let mut names = constants(&rest)?;
    for Declared { name, text } in functions.iter().filter(is_declaration) {
        // A constant, unlike a declaration, cannot be used above its place.
        if words(&rest).any(|word| word == name) {
            return None;
        }
        constant = constant.replacen(text, &format!("const {name} = {text};"), 1);
        names.push(name.clone());
    }
    functions
        .iter()
        .all(|function| names.contains(&function.name))
        .then_some(Stateless { source: constant, names })
}

/// The names that a row of `const NAME = DATA;` declares.
fn constants(code: &str) -> Option<Vec<String>> {
    let is_name = |text: &str| text.chars().all(is_in_name);
    let is_data = |text: &str| {
        text.chars().all(|mark| is_in_name(mark) || mark.is_whitespace() || "[]{},:.+-*".contains(mark))
            && words(text)
                .all(|word| !["new", "class", "let", "var", "const", "tool", "memo"].contains(&word))
    };
    let declared = |statement: &str| {
        let (name, value) = statement.strip_prefix("const ")?.split_once('=')?;
        (is_name(name.trim()) && is_data(value)).then(|| name.trim().to_owned())
    };
    code.split(';').map(str::trim).filter(|statement| !statement.is_empty()).map(declared).collect()
}

fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|mark| !is_in_name(mark))
}

fn is_in_name(mark: char) -> bool {
    mark.is_ascii_alphanumeric() || mark == '_'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn functions_and_literal_data_are_stateless() {
        let texts = ["function fine() { return half(2) }", "(n) => n / 2"];
        let source = format!(
            "// (a)\nconst LIMITS = {{ 'a;(': [1.5, -2], fine_words: /\\/(x)/i }};\n{}\nconst half = {};",
            texts[0], texts[1]
        );
        let declared = |name: &str, text: &str| Declared { name: name.into(), text: text.into() };
        let functions = [declared("fine", texts[0]), declared("half", texts[1])];
        assert_eq!(recognise(&source, &functions).unwrap().names, ["LIMITS", "half", "fine"]);
        assert!(recognise(&format!("{source}\nlet runs = 0;"), &functions).is_none());
    }
}
