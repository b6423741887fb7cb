//! The benchmark's report. Quality comes from the first repetition, since a repeat is no new case.

use std::ops::Range;

use indexmap::IndexSet;
use thinkgate::Answer;
use thinkgate_eval::report::{Cell, Plot, Report, Section, Series, Table};
use thinkgate_eval::statistics::{Rate, auroc, brier, mean, quantile};

use super::{Case, Results, Split, Trial, hash};

/// In characters of state.
const LENGTHS: [(&str, Range<usize>); 3] =
    [("under 200", 0..200), ("200 to 799", 200..800), ("800 or more", 800..usize::MAX)];
const BINS: usize = 5;

/// One judge's first repetition.
struct Scored<'a> {
    name: String,
    first: Vec<(&'a Case, &'a Trial)>,
    all: &'a [Trial],
}

/// `origin` says where the cases and their labels come from.
pub fn report(cases: &[Case], results: &[Results], origin: &str) -> Report {
    let scored: Vec<_> =
        results.iter().enumerate().map(|(index, results)| Scored::new(index, results, cases)).collect();
    let opening = Report::new("Judge benchmark")
        .note(format!("{} cases, {origin}; dataset {}.", cases.len(), hash(cases)))
        .note("Quality is from the first repetition, with 95% Wilson intervals. A missing answer is wrong.");
    let legend =
        scored.iter().zip(results).map(|(judge, results)| format!("{} is {}.", judge.name, results.judge));
    let failures = scored.iter().filter_map(|judge| {
        let error = judge.all.iter().find_map(|trial| trial.strict.as_ref().err())?;
        Some(format!("The first failure of {}: {error}", judge.name))
    });
    let sections = [
        accuracy(cases, &scored),
        probabilities(&scored),
        reliability(&scored),
        agreement(&scored),
        cost(&scored),
    ];
    legend
        .chain(failures)
        .fold(opening, Report::note)
        .sections(sections.into_iter().filter(Section::has_data))
}

impl<'a> Scored<'a> {
    fn new(index: usize, results: &'a Results, cases: &'a [Case]) -> Self {
        let first = results.trials.iter().filter(|trial| trial.repetition == 0);
        let first = first.map(|trial| (&cases[trial.case], trial)).collect();
        Self { name: format!("judge {}", index + 1), first, all: &results.trials }
    }

    fn right(&self, is_lenient: bool, keep: impl Fn(&Case) -> bool) -> Rate {
        rate(self.first.iter().filter(|(case, _)| keep(case)).map(|(case, trial)| {
            let answer = if is_lenient { &trial.lenient } else { &trial.strict };
            answer.as_ref().is_ok_and(|answer| case.outcome(answer) == Some(case.label))
        }))
    }

    fn answers(&self) -> impl Iterator<Item = (&Case, &Answer)> {
        self.first.iter().filter_map(|(case, trial)| Some((*case, trial.lenient.as_ref().ok()?)))
    }

    /// P(yes) and the truth, for the yes-or-no cases with a state of such a length.
    fn forecasts(&self, lengths: &Range<usize>) -> Vec<(f64, bool)> {
        let fits = |case: &Case| lengths.contains(&case.query.view.to_string().chars().count());
        let nouls = self.answers().filter(|(case, answer)| matches!(answer, Answer::Noul(_)) && fits(case));
        nouls.map(|(case, answer)| (answer.mean(), case.label == 1)).collect()
    }
}

fn rate(trials: impl Iterator<Item = bool>) -> Rate {
    let (hits, total) = trials.fold((0, 0), |(hits, total), hit| (hits + u64::from(hit), total + 1));
    Rate::wilson(hits, total)
}

/// A table with a column for each judge.
struct Columns<'a>(Table, &'a [Scored<'a>]);

impl<'a> Columns<'a> {
    fn new(heading: &str, judges: &'a [Scored<'a>]) -> Self {
        Self(Table::new([heading].into_iter().chain(judges.iter().map(|judge| judge.name.as_str()))), judges)
    }

    /// A row with nothing in it is left out.
    fn row(&mut self, name: impl Into<Cell>, cell: impl Fn(&Scored<'a>) -> Cell) {
        let cells: Vec<_> = self.1.iter().map(cell).collect();
        if cells.iter().any(|cell| *cell != Cell::Empty) {
            self.0.row([name.into()].into_iter().chain(cells));
        }
    }
}

fn accuracy(cases: &[Case], judges: &[Scored<'_>]) -> Section {
    let (mut overall, mut by_topic) =
        (Columns::new("right", judges), Columns::new("right, strictly", judges));
    let mut bars = Vec::new();
    for split in Split::BOTH {
        let (name, is_in) = (split.name(), |case: &Case| case.split == split);
        overall.row(format!("{name}, strict"), |judge| judge.right(false, is_in).into());
        overall.row(format!("{name}, lenient"), |judge| judge.right(true, is_in).into());
        for topic in cases.iter().map(|case| &case.topic).collect::<IndexSet<_>>() {
            by_topic.row(format!("{name}, {topic}"), |judge| {
                judge.right(false, |case| is_in(case) && case.topic == *topic).into()
            });
        }
        let bar = |judge: &Scored<'_>| {
            Some((format!("{}, {name}", judge.name), judge.right(false, is_in).estimate()?))
        };
        bars.extend(judges.iter().filter_map(bar));
    }
    Section::new("Accuracy")
        .table(overall.0)
        .table(by_topic.0)
        .plot(Plot::shares("Right, parsed strictly", bars))
}

fn probabilities(judges: &[Scored<'_>]) -> Section {
    let mut table = Columns::new("", judges);
    table.row("Brier score, yes or no", |judge| Cell::number(brier(&judge.forecasts(&(0..usize::MAX))), 3));
    table.row("MAE, scores", |judge| {
        let scores = judge.answers().filter(|(_, answer)| matches!(answer, Answer::Score(_)));
        Cell::number(mean(scores.map(|(case, answer)| (answer.mean() - case.label as f64).abs())), 3)
    });
    table.row("AUROC", |judge| Cell::number(auroc(&judge.forecasts(&(0..usize::MAX))), 3));
    for (name, lengths) in &LENGTHS {
        let count = judges.iter().map(|judge| judge.forecasts(lengths).len()).max().unwrap_or_default();
        table.row(format!("AUROC, {name} characters ({count} cases)"), |judge| {
            Cell::number(auroc(&judge.forecasts(lengths)), 3)
        });
    }
    Section::new("Probabilities").note("Over the answers that parse leniently.").table(table.0)
}

fn reliability(judges: &[Scored<'_>]) -> Section {
    let binned = |judge: &Scored<'_>, bin: usize| {
        let mut forecasts = judge.forecasts(&(0..usize::MAX));
        forecasts.retain(|(yes, _)| ((yes * BINS as f64) as usize).min(BINS - 1) == bin);
        (mean(forecasts.iter().map(|forecast| forecast.0)), rate(forecasts.iter().map(|forecast| forecast.1)))
    };
    let mut table = Columns::new("came true, at P(yes)", judges);
    for bin in 0..BINS {
        let [from, to] = [bin, bin + 1].map(|edge| edge as f64 / BINS as f64);
        table.row(format!("{from:.1} to {to:.1}"), |judge| binned(judge, bin).1.into());
    }
    let series = |judge: &Scored<'_>| {
        let points =
            (0..BINS).map(|bin| binned(judge, bin)).filter_map(|(said, truth)| said.zip(truth.share()));
        Series { name: judge.name.clone(), points: points.collect() }
    };
    Section::new("Reliability").table(table.0).plot(Plot::Lines {
        title: "Reliability diagram".into(),
        x: "P(yes)".into(),
        y: "share that is yes".into(),
        series: judges.iter().map(series).collect(),
        diagonal: true,
    })
}

fn agreement(judges: &[Scored<'_>]) -> Section {
    let outcome = |(case, trial): &(&Case, &Trial)| case.outcome(trial.lenient.as_ref().ok()?);
    let mut table = Table::new(["pair", "same outcome, where both answered"]);
    for (index, one) in judges.iter().enumerate() {
        for other in &judges[index + 1..] {
            let same =
                one.first.iter().zip(&other.first).filter_map(|(a, b)| Some(outcome(a)? == outcome(b)?));
            table.row([format!("{} and {}", one.name, other.name).into(), rate(same).into()]);
        }
    }
    Section::new("Agreement").table(table)
}

fn cost(judges: &[Scored<'_>]) -> Section {
    let latency = |judge: &Scored<'_>, share| {
        let answered = judge.all.iter().filter(|trial| trial.lenient.is_ok());
        quantile(&answered.map(|trial| 1e3 * trial.seconds).collect::<Vec<_>>(), share)
    };
    let average = |judge: &Scored<'_>, of: fn(&Trial) -> f64| mean(judge.all.iter().map(of));
    let mut table = Columns::new("for a question", judges);
    table.row("median, ms", |judge| Cell::number(latency(judge, 0.5), 1));
    table.row("95th percentile, ms", |judge| Cell::number(latency(judge, 0.95), 1));
    table.row("tokens in", |judge| Cell::number(average(judge, |trial| trial.usage.input_tokens as f64), 0));
    table
        .row("tokens out", |judge| Cell::number(average(judge, |trial| trial.usage.output_tokens as f64), 0));
    table.row("$ for 1,000", |judge| {
        Cell::number(average(judge, |trial| 1e3 * trial.usage.cost).filter(|cost| *cost > 0.0), 4)
    });
    table.row("no strict answer", |judge| rate(judge.all.iter().map(|trial| trial.strict.is_err())).into());
    let bars = judges.iter().filter_map(|judge| Some((judge.name.clone(), latency(judge, 0.5)?)));
    Section::new("Latency and cost")
        .note("Over every repetition, without the warm-up. Dollars are shown where a price is known.")
        .table(table.0)
        .plot(Plot::amounts("Median latency, ms", bars))
}
