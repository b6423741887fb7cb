//! The ways of saying yes.

use std::sync::LazyLock;

use regex::Regex;

use super::passage::Passage;

/// A yes opens a reply if it starts among this many words, as in "That is fine".
const OPENING_WORDS: usize = 3;
const LONGEST_YES: usize = 4;
const OBJECTIONS: [&str; 7] = ["no", "not", "nope", "nah", "never", "wait", "stop"];

/// Whether a reply opens with a yes and sets no condition on it.
pub fn is_assent(reply: &str) -> bool {
    assents(&Passage::new(reply))
}

pub(super) fn assents(reply: &Passage) -> bool {
    words_before_yes(reply).is_some_and(|count| count < OPENING_WORDS)
        && !reply.words.iter().take(OPENING_WORDS).any(|word| OBJECTIONS.contains(&word.text.as_str()))
        && !reply.has_any(&["but", "only", "instead", "actually", "make"])
}

/// Whether a yes comes first, whatever follows it. Among several topics, "Yes, but…" answers them
/// all, while "Signal is fine" answers one.
pub fn starts_with_yes(reply: &str) -> bool {
    words_before_yes(&Passage::new(reply)) == Some(0)
}

fn words_before_yes(reply: &Passage) -> Option<usize> {
    static YES: LazyLock<Regex> = crate::pattern!(
        r"(?-u)\b(yes|yeah|yep|yup|ok|okay|sure|fine|alright|all right|correct|confirm(ed)?|(go )?ahead|please do|sounds good|that works|that (would|d) be (great|good|nice|helpful|perfect))\b"
    );
    let words = reply.words.iter().take(OPENING_WORDS + LONGEST_YES);
    let opening = words.map(|word| word.text.as_str()).collect::<Vec<_>>().join(" ");
    // "Please don't" is read as "please do not".
    let yes = YES.find(&opening).filter(|yes| opening[yes.end()..].split(' ').nth(1) != Some("not"));
    yes.map(|yes| opening[..yes.start()].matches(' ').count())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn consent_needs_a_plain_yes_and_a_topic_needs_a_leading_one() {
        for (reply, expected) in [
            ("Yup!", (true, true)),
            ("**Go ahead**", (true, true)),
            ("That'd be great.", (true, true)),
            ("That is fine.", (true, false)),
            ("Yes, but only the lamp.", (false, true)),
            ("Wait, please don't.", (false, false)),
            ("Oh please do not!", (false, false)),
            ("Please don’t", (false, false)),
            ("Nope, fine as it is.", (false, false)),
            ("Not sure.", (false, false)),
            ("That would be too much.", (false, false)),
            ("Yesterday it broke.", (false, false)),
        ] {
            assert_eq!((is_assent(reply), starts_with_yes(reply)), expected, "{reply}");
        }
    }
}
