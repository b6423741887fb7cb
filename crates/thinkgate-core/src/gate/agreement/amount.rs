//! Whether a sum of money is the one that was agreed.

use super::choice::{Grammar, Stance};
use super::passage::{Passage, Word, spelling};
use super::talk::{Talk, about};
use super::{Conflict, assents};

/// The newest exchange that puts a figure on the action decides. A figure that the user merely
/// mentions, such as what they once paid, is no proposal.
pub fn conflict(amount: f64, talks: &[Talk<'_>], grammar: &Grammar, action: &[String]) -> Option<Conflict> {
    let amount = spelling(amount);
    for (depth, talk) in talks.iter().enumerate() {
        let spoken = talk.words();
        let conflict = |agreed: Vec<&str>| Conflict {
            chosen: amount.clone(),
            agreed: agreed.into_iter().map(String::from).collect(),
            depth,
        };
        let on_action = about(&spoken.proposal, action);
        let proposal = if figures(&on_action, grammar).is_empty() { &spoken.proposal } else { &on_action };
        let offered = figures(proposal, grammar);
        let mut wanted = figures(&spoken.reply, grammar);
        if offered.is_empty() {
            wanted = demands(&spoken.reply, grammar);
        } else if assents(&spoken.reply) {
            wanted.retain(|figure| offered.contains(figure));
        }
        match stance(&spoken.reply, &amount, grammar) {
            Stance::Refused => return Some(conflict(wanted)),
            Stance::Named if offered.is_empty() || wanted.is_empty() && !assents(&spoken.reply) => {
                return None;
            }
            _ => {}
        }
        let agreed = if wanted.is_empty() { offered } else { wanted };
        if !agreed.is_empty() {
            let total = spelling(agreed.iter().filter_map(|figure| figure.parse::<f64>().ok()).sum());
            return (total != amount && !agreed.contains(&amount.as_str())).then(|| conflict(agreed));
        }
        if stance(&spoken.proposal, &amount, grammar) == Stance::Named {
            return None;
        }
    }
    None
}

fn stance(passage: &Passage, amount: &str, grammar: &Grammar) -> Stance {
    let places = passage.words.iter().enumerate().filter(|(_, word)| word.text == amount);
    places.map(|(at, _)| grammar.stance(&passage.words, at, &[])).max().unwrap_or(Stance::Silent)
}

/// The sums of money that a passage names and does not refuse.
fn figures<'a>(passage: &'a Passage, grammar: &Grammar) -> Vec<&'a str> {
    let words = &passage.words;
    let is_figure = |at: &usize| {
        (words[*at].has_currency || words[*at].has_cents) && grammar.stance(words, *at, &[]) == Stance::Named
    };
    (0..words.len()).filter(is_figure).map(|at| words[at].text.as_str()).collect()
}

/// The figures that follow a word for the action, as in "refund me $5" but not "refund my $20 order".
fn demands<'a>(reply: &'a Passage, grammar: &Grammar) -> Vec<&'a str> {
    let is_link = |word: &&Word| ["me", "us", "of", "just", "only"].contains(&word.text.as_str());
    let is_demand = |at: &usize| {
        let before = reply.words[..*at].iter().rev().find(|word| !is_link(word));
        reply.words[*at].has_currency
            && before.is_some_and(|word| grammar.own_words.contains(&word.text))
            && grammar.stance(&reply.words, *at, &[]) == Stance::Named
    };
    (0..reply.words.len()).filter(is_demand).map(|at| reply.words[at].text.as_str()).collect()
}
