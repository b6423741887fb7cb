//! The exchanges before a call, each split into words only if a check reads that far back.

use std::cell::OnceCell;
use std::sync::LazyLock;

use regex::Regex;

use super::passage::{Passage, Word};
use crate::gate::view::{Exchange, exchanges};
use crate::{Evidence, Message};

pub struct Talk<'a> {
    turns: Exchange<'a>,
    reply: OnceCell<Passage>,
    whole: OnceCell<Passage>,
}

impl<'a> Talk<'a> {
    pub fn newest_first(messages: &'a [Message]) -> Vec<Self> {
        let unread = |turns| Self { turns, reply: OnceCell::new(), whole: OnceCell::new() };
        exchanges(messages).into_iter().rev().map(unread).collect()
    }

    pub fn proposal(&self) -> Passage {
        Passage::new(&joined(&self.turns.agent))
    }

    /// With the line of the proposal that it picks by number, if any.
    pub fn reply(&self) -> &Passage {
        self.reply.get_or_init(|| {
            let (proposal, reply) = (joined(&self.turns.agent), joined(&self.turns.user));
            Passage::new(&format!("{reply}\n{}", picked_line(&proposal, &reply).unwrap_or_default()))
        })
    }

    pub fn whole(&self) -> &Passage {
        self.whole.get_or_init(|| Passage::before(&joined(&self.turns.agent), self.reply()))
    }

    /// The position of the user's last message in it.
    pub fn end(&self) -> usize {
        self.turns.user.last().map_or(0, |turn| turn.0)
    }

    pub fn evidence(&self) -> Vec<Evidence> {
        self.turns.agent.iter().chain(&self.turns.user).map(|turn| Evidence::turn(turn.0)).collect()
    }
}

fn joined(turns: &[(usize, &str)]) -> String {
    turns.iter().map(|turn| turn.1).collect::<Vec<_>>().join("\n")
}

/// The sentences in which one of the words starts a word: `cancel` finds "cancelling".
pub fn about(passage: &Passage, action: &[String]) -> Passage {
    let names_it = |word: &Word| action.iter().any(|stem| word.text.starts_with(stem.as_str()));
    passage.keeping(|sentence| sentence.iter().any(names_it))
}

/// The one numbered line that "option 2" or "the second one" stands for.
fn picked_line<'a>(proposal: &'a str, reply: &str) -> Option<&'a str> {
    const ORDINALS: [&str; 5] = ["first", "second", "third", "fourth", "fifth"];
    static PICK: LazyLock<Regex> = crate::pattern!(
        r"(?i-u)\b(?:option|number) #?([1-9])\b|\bthe (first|second|third|fourth|fifth) (?:one|option)\b"
    );
    static NUMBERED: LazyLock<Regex> = crate::pattern!(r"(?im)^[ *#-]*(?:option )?([1-9])[.):*]+ .*");
    let mut picks = PICK.captures_iter(reply);
    let pick = picks.next().filter(|_| picks.next().is_none())?;
    let number = match pick.get(1) {
        Some(digit) => digit.as_str().to_owned(),
        None => (ORDINALS.iter().position(|ordinal| ordinal.eq_ignore_ascii_case(&pick[2]))? + 1).to_string(),
    };
    let mut lines = NUMBERED.captures_iter(proposal).filter(|line| line[1] == number);
    Some(lines.next().filter(|_| lines.next().is_none())?.get(0)?.as_str())
}
