//! Reading a view that is longer than a judge's window: in parts, whose answers are then combined.

use std::ops::Range;

use thinkgate_core::{Answer, Parts, Segment, View};

use crate::JudgeError;

/// The most parts that one view is read in. A longer view is refused, never cut.
pub const MOST_PARTS: usize = 64;

/// Splits `view` into parts that each measure at most `room` once rendered; `room` is the window less
/// the question. A view that fits comes back whole, and under [`Parts::Latest`] only its last part does.
///
/// Pinned segments go with every part. If they would crowd out the rest they are split as well, and
/// each of their parts meets each part of the rest.
pub fn split(view: &View, room: usize, measure: impl Fn(&str) -> usize) -> Result<Vec<View>, JudgeError> {
    let length = measure(&view.to_string());
    if length <= room {
        return Ok(vec![view.clone()]);
    }
    if view.parts == Parts::Latest || length <= room.saturating_mul(MOST_PARTS) {
        let splitter = Splitter { view, line_break: measure("\n"), measure: &measure };
        // A text can measure more than its pieces do, so the parts are measured again and made tighter.
        for budget in [room, room - room / 8, room / 2] {
            let Some(parts) = splitter.parts(budget) else { break };
            if parts.iter().all(|part| measure(&part.to_string()) <= room) {
                return Ok(parts);
            }
        }
    }
    let limit = match view.parts {
        Parts::Latest => format!("what must be read of it does not fit in {room}"),
        _ => format!("the limit is {MOST_PARTS} parts of {room}"),
    };
    Err(JudgeError::TooLong(format!("the view is {length} tokens long, and {limit}")))
}

/// A stretch of one segment that is not split further.
struct Piece {
    segment: usize,
    bytes: Range<usize>,
    length: usize,
    /// What its speaker's label and line break add, if it starts a line.
    label: usize,
}

struct Splitter<'a> {
    view: &'a View,
    measure: &'a dyn Fn(&str) -> usize,
    line_break: usize,
}

impl Splitter<'_> {
    fn parts(&self, budget: usize) -> Option<Vec<View>> {
        let latest = self.view.parts == Parts::Latest;
        let has_rest = self.view.segments.iter().any(|segment| !segment.pinned);
        let mut pinned_budget = if has_rest { budget - budget / 4 } else { budget };
        let mut pinned = self.pieces(true, pinned_budget)?;
        if has_rest && run_length(&pinned) > pinned_budget {
            if latest {
                return None;
            }
            pinned_budget = budget / 2;
            pinned = self.pieces(true, pinned_budget)?;
        }
        let pinned_runs = even_runs(&pinned, pinned_budget);
        if latest && pinned_runs.len() > 1 {
            return None;
        }
        let left = budget - pinned_runs.iter().map(|run| run_length(run)).max().unwrap_or(0);
        let rest = self.pieces(false, left)?;
        let rest_runs = if latest { vec![last_run(&rest, left)] } else { even_runs(&rest, left) };
        if pinned_runs.len() * rest_runs.len() > MOST_PARTS {
            return None;
        }
        let pairs = rest_runs.iter().flat_map(|rest| pinned_runs.iter().map(move |pinned| (rest, pinned)));
        Some(pairs.map(|(rest, pinned)| self.join(rest, pinned)).collect())
    }

    /// The pinned or the other segments, as pieces that each fit `budget` on a line of their own.
    fn pieces(&self, pinned: bool, budget: usize) -> Option<Vec<Piece>> {
        let mut pieces = Vec::new();
        for (index, segment) in self.view.segments.iter().enumerate().filter(|(_, s)| s.pinned == pinned) {
            let bare_label = self.rendered_length(segment, "");
            let label = bare_label + self.line_break;
            let room = budget.checked_sub(label)?;
            let mut pending = vec![(0..segment.text.len(), Border::Sentence)];
            while let Some((bytes, border)) = pending.pop() {
                let text = &segment.text[bytes.clone()];
                // One more for the space that joins it to the piece before, which rendering trims.
                let joint = if bytes.start == 0 { 0 } else { self.line_break };
                let length = self.rendered_length(segment, text).saturating_sub(bare_label) + joint;
                if length <= room {
                    pieces.push(Piece { segment: index, bytes, length, label });
                    continue;
                }
                let (smaller, next) = border.cut(text, length.div_ceil(room.max(1)))?;
                let placed = smaller.into_iter().map(|r| (bytes.start + r.start..bytes.start + r.end, next));
                pending.extend(placed.rev());
            }
        }
        Some(pieces)
    }

    fn rendered_length(&self, segment: &Segment, text: &str) -> usize {
        (self.measure)(&Segment::new(segment.speaker, text).to_string())
    }

    fn join(&self, rest: &[Piece], pinned: &[Piece]) -> View {
        let mut lines: Vec<&[Piece]> = lines(rest).chain(lines(pinned)).collect();
        lines.sort_by_key(|line| line[0].segment);
        let segments = lines.into_iter().map(|line| {
            let whole = &self.view.segments[line[0].segment];
            let text = &whole.text[line[0].bytes.start..line[line.len() - 1].bytes.end];
            Segment { speaker: whole.speaker, text: text.to_owned(), pinned: whole.pinned }
        });
        View { segments: segments.collect(), parts: self.view.parts }
    }
}

/// Where a text that does not fit is cut next.
#[derive(Clone, Copy)]
enum Border {
    Sentence,
    Word,
    Character,
}

impl Border {
    /// The stretches of `text` between borders, and the finer border for any that is still too long.
    fn cut(self, text: &str, times_too_long: usize) -> Option<(Vec<Range<usize>>, Self)> {
        let characters = || text.char_indices().skip(1);
        let after = |ends: fn(char, char) -> bool| -> Vec<usize> {
            let pairs = text.chars().zip(characters());
            pairs.filter(|(before, (_, next))| ends(*before, *next)).map(|(_, (at, _))| at).collect()
        };
        let (borders, finer) = match self {
            Self::Sentence => (after(ends_sentence), Self::Word),
            Self::Word => {
                (after(|before, next| !before.is_whitespace() && next.is_whitespace()), Self::Character)
            }
            Self::Character => {
                let stride = (text.chars().count() / (times_too_long * 4)).max(1);
                let borders: Vec<usize> =
                    characters().skip(stride - 1).step_by(stride).map(|(at, _)| at).collect();
                borders.first()?;
                (borders, Self::Character)
            }
        };
        let starts = std::iter::once(0).chain(borders.iter().copied());
        let ends = borders.iter().copied().chain([text.len()]);
        Some((starts.zip(ends).map(|(start, end)| start..end).collect(), finer))
    }
}

fn ends_sentence(before: char, next: char) -> bool {
    matches!(before, '\n' | '。' | '！' | '？') || (matches!(before, '.' | '!' | '?') && next.is_whitespace())
}

fn lines(run: &[Piece]) -> impl Iterator<Item = &[Piece]> {
    run.chunk_by(|a, b| a.segment == b.segment)
}

fn run_length(run: &[Piece]) -> usize {
    lines(run).map(|line| line[0].label + line.iter().map(|piece| piece.length).sum::<usize>()).sum()
}

/// The longest run that ends `pieces` and fits `budget`, and never less than one piece.
fn last_run(pieces: &[Piece], budget: usize) -> &[Piece] {
    let (mut used, mut segment) = (0, None);
    let fitting = pieces.iter().rev().take_while(|piece| {
        used += piece.length
            + if segment.replace(piece.segment) == Some(piece.segment) { 0 } else { piece.label };
        used <= budget
    });
    &pieces[pieces.len().saturating_sub(fitting.count().max(1))..]
}

/// Always one run at least, which may be empty.
fn runs(mut pieces: &[Piece], budget: usize) -> Vec<&[Piece]> {
    let mut runs = Vec::new();
    while runs.is_empty() || !pieces.is_empty() {
        let run = last_run(pieces, budget);
        pieces = &pieces[..pieces.len() - run.len()];
        runs.push(run);
    }
    runs.reverse();
    runs
}

/// As few runs as fit `budget`, and of even length, since a judge given a scrap answers at random.
fn even_runs(pieces: &[Piece], budget: usize) -> Vec<&[Piece]> {
    let fewest = runs(pieces, budget).len();
    let (mut low, mut high) = (0, budget);
    while low < high {
        let middle = low.midpoint(high);
        if runs(pieces, middle).len() <= fewest { high = middle } else { low = middle + 1 }
    }
    runs(pieces, high)
}

/// Whether one part's answer puts the whole view's beyond `boundary`, whatever the other parts say.
pub fn settles(parts: Parts, answer: &Answer, boundary: f64) -> bool {
    // Wider than the slack with which thresholds are compared.
    const MARGIN: f64 = 1e-6;
    match (parts, answer) {
        (Parts::Any, Answer::Noul(yes)) => *yes > boundary + MARGIN,
        (Parts::Every, Answer::Noul(yes)) => *yes < boundary - MARGIN,
        _ => false,
    }
}

/// The answer for a whole view, from the answers to one question about its parts, in order.
///
/// A noul's P(yes), and a score's P(level ≥ k), is the highest of any part or the lowest. A choice has
/// no order: each option gets its highest probability under `Any` and its mean under `Every`.
pub fn combine(parts: Parts, mut answers: Vec<Answer>) -> Result<Answer, JudgeError> {
    let last = answers.pop().ok_or_else(|| JudgeError::Invalid("no part was answered".into()))?;
    if answers.is_empty() || parts == Parts::Latest {
        return Ok(last);
    }
    let pick = if parts == Parts::Any { f64::max } else { f64::min };
    let at_least = |level: usize| {
        let tail = |answer: &Answer| {
            let all = answer.probabilities();
            all.iter().skip(level).sum::<f64>() / all.iter().sum::<f64>()
        };
        answers.iter().map(tail).fold(tail(&last), pick)
    };
    Ok(match &last {
        Answer::Noul(yes) => Answer::Noul(answers.iter().map(Answer::mean).fold(*yes, pick)),
        Answer::Score(levels) => Answer::Score(
            (0..levels.len()).map(|k| (at_least(k) - at_least(k + 1)).clamp(0.0, 1.0)).collect(),
        ),
        Answer::Choice(options) => {
            let mut weights = options.clone();
            for answer in &answers {
                let Answer::Choice(other) = answer else { continue };
                for (name, weight) in &mut weights {
                    let p = other.get(name).copied().unwrap_or(0.0);
                    *weight = if parts == Parts::Any { weight.max(p) } else { *weight + p };
                }
            }
            let total: f64 = weights.values().sum();
            Answer::Choice(weights.into_iter().map(|(name, weight)| (name, weight / total)).collect())
        }
    })
}
