//! A question as the statements that an entailment model can weigh.

use thinkgate_core::{Question, QuestionKind};

/// A description of no more words than this, and with no full stop, is a label and states nothing.
const LABEL_WORDS: usize = 3;
const AUXILIARIES: [&str; 14] =
    ["is", "are", "was", "were", "do", "does", "did", "has", "have", "had", "can", "will", "should", "would"];
const DETERMINERS: [&str; 6] = ["the", "a", "an", "any", "every", "all"];

/// One for a noul, and one for each option or level.
pub fn hypotheses(question: &Question) -> Vec<String> {
    let instructions = question.instructions.trim();
    let answer = |text: &str| match is_label(text) {
        true => format!("{instructions} {}", text.replace('_', " ")),
        false => text.to_owned(),
    };
    match &question.kind {
        QuestionKind::Noul { statement } => {
            let statement = written(statement).filter(|text| !merely_says_yes(text));
            vec![statement.map_or_else(|| affirm(instructions), Into::into)]
        }
        QuestionKind::Choice { options } => {
            options.iter().map(|(name, description)| answer(written(description).unwrap_or(name))).collect()
        }
        QuestionKind::Score { levels } => levels.iter().map(|level| answer(level)).collect(),
    }
}

fn written(text: &Option<String>) -> Option<&str> {
    text.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

fn is_label(text: &str) -> bool {
    text.split_whitespace().count() <= LABEL_WORDS && !text.ends_with('.')
}

fn is_among(word: &str, words: &[&str]) -> bool {
    words.iter().any(|known| known.eq_ignore_ascii_case(word))
}

fn merely_says_yes(text: &str) -> bool {
    is_label(text) && text.split_whitespace().any(|word| is_among(word, &["yes", "true"]))
}

/// Puts a question's subject, guessed to be one word after any determiner, before its verb.
fn affirm(instructions: &str) -> String {
    let Some(question) = instructions.strip_suffix('?') else { return instructions.to_owned() };
    let words: Vec<&str> = question.split_whitespace().collect();
    let subject_words = if words.get(1).is_some_and(|word| is_among(word, &DETERMINERS)) { 2 } else { 1 };
    match words.split_first().and_then(|(verb, rest)| Some((verb, rest.split_at_checked(subject_words)?))) {
        Some((verb, (subject, rest))) if is_among(verb, &AUXILIARIES) => {
            let mut statement = [subject, &[&verb.to_lowercase()], rest].concat().join(" ") + ".";
            if let Some(initial) = statement.get_mut(..1) {
                initial.make_ascii_uppercase();
            }
            statement
        }
        _ => format!("The answer to \"{instructions}\" is yes."),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(instructions: &str, kind: QuestionKind) -> Vec<String> {
        hypotheses(&Question { instructions: instructions.into(), kind })
    }

    #[test]
    fn a_noul_is_its_statement_or_else_its_question_affirmed() {
        for (instructions, statement, expected) in [
            ("Did the user agree?", Some("The user said yes."), "The user said yes."),
            ("Did the user agree?", Some("A clear yes"), "The user did agree."),
            ("Is it raining?", Some(" "), "It is raining."),
            ("Has Émile paid?", None, "Émile has paid."),
            ("The user agrees", None, "The user agrees"),
            ("Urgent?", None, "The answer to \"Urgent?\" is yes."),
            ("Is the?", None, "The answer to \"Is the?\" is yes."),
        ] {
            assert_eq!(
                of(instructions, QuestionKind::Noul { statement: statement.map(Into::into) }),
                [expected]
            );
        }
    }

    #[test]
    fn labels_follow_the_question_and_sentences_stand_alone() {
        let options = [("log_in".into(), None), ("pay".into(), Some("The bill must be paid.".into()))];
        let choice = QuestionKind::Choice { options: options.into() };
        assert_eq!(of("What next?", choice), ["What next? log in", "The bill must be paid."]);
        let score = QuestionKind::Score { levels: vec!["Low".into(), "It is risky.".into()] };
        assert_eq!(of("How risky?", score), ["How risky? Low", "It is risky."]);
    }
}
