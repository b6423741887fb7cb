//! A call as BFCL logs it, such as `move(source='a', force=True)`, turned into JSON.

use std::iter::Peekable;
use std::str::Chars;

use serde_json::Value;

/// The name and the arguments. Arguments that are not keywords with literal values come out as
/// invalid JSON, which the gate reports as it does for any agent.
pub fn as_json(source: &str) -> (&str, String) {
    let Some((name, rest)) = source.trim().split_once('(') else { return (source.trim(), "{}".into()) };
    let mut letters = rest.strip_suffix(')').unwrap_or(rest).chars().peekable();
    let mut json = String::from("{");
    while let Some(letter) = letters.next() {
        match letter {
            '\'' | '"' => json += &Value::from(string(&mut letters, letter)).to_string(),
            '(' => json.push('['),
            ')' | ']' => close(&mut json, ']'),
            '}' => close(&mut json, '}'),
            '=' => json.push(':'),
            _ if letter.is_whitespace() => {}
            _ if is_in_word(&letter) => {
                let word = [letter].into_iter().chain(std::iter::from_fn(|| letters.next_if(is_in_word)));
                json += &literal(word.collect());
            }
            _ => json.push(letter),
        }
    }
    close(&mut json, '}');
    (name.trim(), json)
}

fn is_in_word(letter: &char) -> bool {
    letter.is_alphanumeric() || "_.+-".contains(*letter)
}

/// Python allows a comma before the bracket.
fn close(json: &mut String, bracket: char) {
    json.truncate(json.strip_suffix(',').unwrap_or(json).len());
    json.push(bracket);
}

fn literal(word: String) -> String {
    match word.as_str() {
        "True" | "False" => word.to_lowercase(),
        "None" => "null".into(),
        _ if word.starts_with(|first: char| first.is_ascii_digit() || first == '-') => word,
        _ => Value::from(word).to_string(),
    }
}

fn string(letters: &mut Peekable<Chars<'_>>, quote: char) -> String {
    let mut text = String::new();
    while let Some(letter) = letters.next().filter(|letter| *letter != quote) {
        text.push(if letter == '\\' {
            escaped(letters).unwrap_or(char::REPLACEMENT_CHARACTER)
        } else {
            letter
        });
    }
    text
}

fn escaped(letters: &mut Peekable<Chars<'_>>) -> Option<char> {
    let digits = match letters.next()? {
        'n' => return Some('\n'),
        'r' => return Some('\r'),
        't' => return Some('\t'),
        'x' => 2,
        'u' => 4,
        'U' => 8,
        other => return Some(other),
    };
    char::from_u32(u32::from_str_radix(&letters.take(digits).collect::<String>(), 16).ok()?)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    #[test]
    fn python_literals_become_json() {
        let (name, arguments) = as_json(
            r#"post(text='it\'s "x=1)"\n\xe9',tags=['#a', "b's"],at=(1,),o={'k': None},on=True,n=-1e-05)"#,
        );
        let expected = json!({"text": "it's \"x=1)\"\né", "tags": ["#a", "b's"], "at": [1], "o": {"k": null}, "on": true, "n": -0.00001});
        assert_eq!((name, serde_json::from_str::<Value>(&arguments).unwrap()), ("post", expected));
        assert_eq!(as_json("pwd()"), ("pwd", "{}".into()));
        assert!(serde_json::from_str::<Value>(&as_json("cd('positional')").1).is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]
        #[test]
        fn any_quoted_text_comes_back(text in "\\PC*") {
            let source = format!("f(a='{}')", text.replace('\\', "\\\\").replace('\'', "\\'"));
            prop_assert_eq!(serde_json::from_str::<Value>(&as_json(&source).1).unwrap(), json!({"a": text}));
        }
    }
}
