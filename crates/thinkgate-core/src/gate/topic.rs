//! Follows one topic through a dialogue, in which "Done" and "No" mean nothing without what came before.

use std::sync::LazyLock;

use regex::Regex;

use super::agreement::starts_with_yes;
use super::view::{Exchange, Line, Mentions};
use crate::text::{folded, sentences};
use crate::{Speaker, pattern};

/// How many sentences of one turn, and how many later answers, a view keeps.
const MOST_SENTENCES: usize = 4;
const MOST_FOLLOW_UPS: usize = 2;

static QUESTION: LazyLock<Regex> = pattern!(
    r"^\W*((so|and|but|ok|okay|sorry),? )?(how|what|where|which|why|when|should|shall|can|could|would|will|do|does|is|are)\b.*\?\W*$"
);
static SHORT_ANSWER: LazyLock<Regex> = pattern!(r"^\W*(done|did|both|all|neither|no|nope)\b");
static DONE: LazyLock<Regex> = pattern!(r"^\W*(\w+\W+)?(done|did (it|that))\b");
static INSTRUCTION: LazyLock<Regex> = pattern!(
    r"(^\W*|[,:] |\b(please|you|to|and|then|so|now|let's|try) )(turn|switch|toggl|set|reset|chang|enabl|disabl|disconnect|grant|allow|remov|reseat|re-seat|reinsert|tak|put|make sure|ensur)(e|t?ing)?\b"
);
static ASKS_FOR_FACT: LazyLock<Regex> = pattern!(r"^\W*(is|are|was|did|does|have|has|what|which)\b");
/// What the agent may do later.
static PLAN: LazyLock<Regex> = pattern!(
    r"^\W*(if|otherwise|after|then|later|once)\b.*\b(we|i)('ll| will| can| could| may| might)\b[^?]*$"
);
/// What the agent has done, with no further clause.
static DEED: LazyLock<Regex> = pattern!(
    r"^\W*(\w+\W+){0,2}((i|we)('ve| have)?|has been|is now)( just| now| also| \w+ly)* \w\w\w+ed\b[^,;?]*$"
);
static REFERS_BACK: LazyLock<Regex> = pattern!(r"\b(it|its|that|this|them|they|those|both)\b");
static INSISTS: LazyLock<Regex> = pattern!(r"\b(want|need|insist|demand|but|asked)\b");

/// A sentence, with the position of its message.
type Sentence<'a> = (usize, &'a str);

/// Something that the user said about the topic.
struct Remark<'a> {
    /// What the agent asked, unless the user names the topic themselves.
    prompt: Vec<Sentence<'a>>,
    words: Vec<Sentence<'a>>,
}

/// The user's latest words on a topic, or else their first answer about it, and then later answers.
pub struct Thread<'a>(Vec<Remark<'a>>);

impl<'a> Thread<'a> {
    /// `topics` are all that the dialogue may turn to, and may include `own`.
    pub fn follow(exchanges: &[Exchange<'a>], own: &Mentions, topics: &[Mentions]) -> Self {
        let subject = Subject { own, topics };
        let mut remarks = Vec::new();
        // What raised the topic in the previous exchange, to which "it" may refer.
        let mut raised: Vec<Sentence<'a>> = Vec::new();
        for exchange in exchanges {
            let (agent, user) = (sentences_of(&exchange.agent), sentences_of(&exchange.user));
            let statements = without(&QUESTION, &user);
            let asked = without(&DEED, &without(&PLAN, &agent));
            let mut prompt = subject.passages(&asked);
            if prompt.is_empty() && !raised.is_empty() && !subject.strays(&agent) {
                let lead = if remarks.is_empty() { raised } else { Vec::new() };
                prompt = lead.into_iter().chain(asked).take(MOST_SENTENCES).collect();
            }
            let words = subject.passages(&statements);
            raised = [&prompt[..], &user[..]].concat();
            raised.retain(|(_, text)| own.are_in(text));
            if !words.is_empty() {
                remarks = vec![Remark { prompt: Vec::new(), words }];
            } else if !prompt.is_empty() && subject.is_answered(&agent, &statements) {
                remarks.push(Remark { prompt, words: statements.into_iter().take(2).collect() });
            } else if subject.strays(&statements) {
                raised.clear();
            }
        }
        if remarks.len() > 1 + MOST_FOLLOW_UPS {
            remarks.drain(1..remarks.len() - MOST_FOLLOW_UPS);
        }
        Self(remarks)
    }

    pub fn report(&self) -> Vec<Line> {
        self.0.iter().take(1).flat_map(Remark::lines).collect()
    }

    pub fn whole(&self) -> Vec<Line> {
        self.0.iter().flat_map(Remark::lines).collect()
    }

    /// The answer to the latest instruction, or else the report. The instruction is left out, since
    /// a judge takes "Turn it off" to mean that it is on, whatever the answer.
    pub fn outcome(&self) -> Vec<Line> {
        match self.0.iter().rfind(|remark| remark.answers_instruction()) {
            Some(remark) => spoken(Speaker::Customer, &remark.words).collect(),
            None => self.report(),
        }
    }
}

impl Remark<'_> {
    fn answers_instruction(&self) -> bool {
        let instructs = |text: String| INSTRUCTION.is_match(&text) && !ASKS_FOR_FACT.is_match(&text);
        self.prompt.iter().any(|(_, text)| instructs(folded(text)))
            || !self.prompt.is_empty() && self.words.iter().any(|(_, text)| DONE.is_match(&folded(text)))
    }

    fn lines(&self) -> impl Iterator<Item = Line> {
        spoken(Speaker::Agent, &self.prompt).chain(spoken(Speaker::Customer, &self.words))
    }
}

/// The user's sentences on a topic, less those that only take up the agent's own offer.
pub fn requests(exchanges: &[Exchange<'_>], own: &Mentions) -> Vec<Vec<Line>> {
    let mut units = Vec::new();
    for exchange in exchanges {
        let user = sentences_of(&exchange.user);
        let accepts = exchange.agent.iter().any(|(_, text)| own.are_in(text))
            && user.iter().any(|(_, text)| starts_with_yes(text));
        let is_request =
            |(_, text): &Sentence<'_>| own.are_in(text) && (!accepts || INSISTS.is_match(&folded(text)));
        units.extend(
            user.into_iter().filter(is_request).map(|said| vec![Line::turn(Speaker::Customer, said)]),
        );
    }
    units
}

struct Subject<'t> {
    own: &'t Mentions,
    topics: &'t [Mentions],
}

impl Subject<'_> {
    fn strays(&self, said: &[Sentence<'_>]) -> bool {
        said.iter().any(|(_, text)| self.topics.iter().any(|topic| topic.are_in(text)))
    }

    /// The sentences that name the topic, each with the next if that one carries on from it.
    fn passages<'a>(&self, said: &[Sentence<'a>]) -> Vec<Sentence<'a>> {
        let carries_on = |at: usize| {
            let before = said[at - 1].1;
            self.own.are_in(before)
                && !self.strays(&said[at..=at])
                && (before.trim_end_matches('*').ends_with([':', '?'])
                    || REFERS_BACK.is_match(&folded(said[at].1)))
        };
        let kept = (0..said.len()).filter(|at| self.own.are_in(said[*at].1) || *at > 0 && carries_on(*at));
        kept.map(|at| said[at]).take(MOST_SENTENCES).collect()
    }

    /// Asked about several things, a user who reports on one has not answered about the rest.
    fn is_answered(&self, agent: &[Sentence<'_>], reply: &[Sentence<'_>]) -> bool {
        let Some(opening) = reply.first().map(|(_, text)| folded(text)) else { return false };
        let names = |said: &[Sentence<'_>], topic: &Mentions| said.iter().any(|(_, text)| topic.are_in(text));
        starts_with_yes(&opening)
            || SHORT_ANSWER.is_match(&opening)
            || !self.topics.iter().any(|topic| names(reply, topic) && names(agent, topic))
    }
}

fn sentences_of<'a>(turns: &[Sentence<'a>]) -> Vec<Sentence<'a>> {
    let all = turns.iter().flat_map(|&(index, text)| sentences(text).map(move |sentence| (index, sentence)));
    // The number of a list item looks like a sentence.
    all.filter(|(_, text)| text.contains(char::is_alphabetic)).collect()
}

fn without<'a>(unwanted: &Regex, said: &[Sentence<'a>]) -> Vec<Sentence<'a>> {
    said.iter().copied().filter(|(_, text)| !unwanted.is_match(&folded(text))).collect()
}

/// One line for each message.
fn spoken(speaker: Speaker, said: &[Sentence<'_>]) -> impl Iterator<Item = Line> {
    said.chunk_by(|a, b| a.0 == b.0).map(move |part| {
        let text = part.iter().map(|(_, text)| *text).collect::<Vec<_>>().join(" ");
        Line::turn(speaker, (part[0].0, &text))
    })
}
