use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;
use std::{fs, slice};

use async_trait::async_trait;
use futures::future::join_all;
use thinkgate_core::{Answer, JudgeCard, Query, Speaker};
use thinkgate_judge::{Judge, JudgeOptions, Replies, Scripted, open, supervise};

use crate::support::*;

fn supervised(judge: &Arc<impl Judge + 'static>, options: JudgeOptions) -> Arc<dyn Judge> {
    supervise(judge.clone(), &options).unwrap()
}

fn with_file(path: &Path) -> JudgeOptions {
    JudgeOptions { cache_file: Some(path.into()), ..JudgeOptions::default() }
}

/// Takes a moment over each call, and gives one answer whatever it was asked.
#[derive(Default)]
struct Slow {
    calls: AtomicUsize,
    busy: AtomicUsize,
    most_busy: AtomicUsize,
}

#[async_trait]
impl Judge for Slow {
    fn card(&self) -> JudgeCard {
        JudgeCard { identity: "slow".into(), ..Scripted::down().card() }
    }

    async fn ask(&self, _: &[Query]) -> Replies {
        self.calls.fetch_add(1, SeqCst);
        self.most_busy.fetch_max(self.busy.fetch_add(1, SeqCst) + 1, SeqCst);
        tokio::time::sleep(Duration::from_millis(20)).await;
        self.busy.fetch_sub(1, SeqCst);
        Replies { answers: vec![Ok(Answer::Noul(0.25))], ..Replies::default() }
    }
}

#[tokio::test]
async fn only_the_view_and_the_question_tell_queries_apart() {
    let inner = Arc::new(Scripted::always(0.7));
    let judge = supervised(&inner, JudgeOptions::default());
    let renamed = Query { id: "other".into(), ..noul("a") };
    let said_by_agent = Query { view: view(&[(Speaker::Agent, "Yes, cancel it.")]), ..noul("a") };
    let queries = [noul("a"), renamed, said_by_agent, noul("b")];
    let (first, second) = (judge.ask(&queries).await, judge.ask(&queries).await);
    assert_eq!(first.answers, vec![Ok(Answer::Noul(0.7)); 4]);
    assert_eq!(second.answers, first.answers);
    assert_eq!(
        (inner.asked().len(), first.usage.cached, second.usage.cached, second.usage.requests),
        (3, 1, 4, 0)
    );
}

#[tokio::test]
async fn an_answer_that_may_have_stopped_early_serves_only_its_own_boundary() {
    let inner = Arc::new(Scripted::always(0.7));
    let judge = supervised(&inner, JudgeOptions::default());
    for boundary in [Some(0.1), Some(0.1), Some(0.9), None] {
        judge.ask(&[Query { boundary, ..noul("a") }]).await;
    }
    let asked: Vec<_> = inner.asked().iter().map(|query| query.boundary).collect();
    assert_eq!(asked, [Some(0.1), Some(0.9), None]);
}

#[tokio::test]
async fn failures_are_asked_again_and_so_is_everything_without_a_cache() {
    let uncached = JudgeOptions { cache_entries: 0, ..JudgeOptions::default() };
    for (inner, options) in [
        (Scripted::down(), JudgeOptions::default()),
        (Scripted::always(7.0), JudgeOptions::default()),
        (Scripted::always(0.5), uncached),
    ] {
        let inner = Arc::new(inner);
        let judge = supervised(&inner, options);
        judge.ask(&[noul("a")]).await;
        judge.ask(&[noul("a")]).await;
        assert_eq!(inner.asked().len(), 2);
    }
}

#[tokio::test]
async fn a_question_in_flight_is_asked_once_and_survives_a_cancelled_asker() {
    let inner = Arc::new(Slow::default());
    let judge = supervised(&inner, JudgeOptions::default());
    let answers = join_all((0..10).map(|_| ask_one(&*judge, noul("a")))).await;
    assert_eq!((answers, inner.calls.load(SeqCst)), (vec![Ok(Answer::Noul(0.25)); 10], 1));

    let query = [noul("b")];
    let (mut leader, mut follower) = (judge.ask(&query), judge.ask(&query));
    assert!(futures::poll!(&mut leader).is_pending() && futures::poll!(&mut follower).is_pending());
    drop(leader);
    assert_eq!(follower.await.answers, [Ok(Answer::Noul(0.25))]);
}

#[tokio::test]
async fn calls_beyond_the_limit_wait() {
    let inner = Arc::new(Slow::default());
    let judge = supervised(&inner, JudgeOptions { concurrency: 3, ..JudgeOptions::default() });
    join_all((0..9).map(|number| ask_one(&*judge, noul(&number.to_string())))).await;
    assert_eq!((inner.calls.load(SeqCst), inner.most_busy.load(SeqCst)), (9, 3));
}

#[tokio::test]
async fn a_judge_that_miscounts_or_crashes_gives_errors() {
    let miscounting = supervised(&Arc::new(Slow::default()), JudgeOptions::default());
    assert_fails(&miscounting.ask(&[noul("a"), noul("b")]).await.answers[1], "1 answers to 2 questions");
    let crashing = supervised(&Arc::new(Scripted::new(|_| panic!("on purpose"))), JudgeOptions::default());
    assert_fails(&ask_one(&*crashing, noul("a")).await, "crashed");
}

#[tokio::test]
async fn the_file_serves_later_and_concurrent_runs_of_the_same_judge_only() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new/answers.jsonl");
    let concurrent = supervised(&Arc::new(Scripted::down()), with_file(&path));
    let queries = [noul("a"), choice(), score()];
    let paid = supervised(&Arc::new(Scripted::always(0.1 + 0.2)), with_file(&path)).ask(&queries).await;
    let later = supervised(&Arc::new(Scripted::down()), with_file(&path));
    assert_eq!(concurrent.ask(&queries).await.answers, paid.answers);
    assert_eq!(later.ask(&queries).await.answers, paid.answers);
    let other = supervised(&Arc::new(Slow::default()), with_file(&path));
    assert_eq!(ask_one(&*other, noul("a")).await, Ok(Answer::Noul(0.25)));
    assert!(!fs::read_to_string(&path).unwrap().contains("cancel it"));
}

#[tokio::test]
async fn a_file_torn_anywhere_loses_only_its_last_answer() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let run = |inner: Scripted| supervised(&Arc::new(inner), with_file(file.path()));
    run(Scripted::always(0.5)).ask(&[noul("a")]).await;
    let first_end = fs::read(file.path()).unwrap().len();
    run(Scripted::always(0.5)).ask(&[noul("b")]).await;
    let whole = fs::read(file.path()).unwrap();
    for length in (0..whole.len()).step_by(3) {
        fs::write(file.path(), &whole[..length]).unwrap();
        run(Scripted::always(0.5)).ask(slice::from_ref(&noul("c"))).await;
        let known = run(Scripted::down()).ask(&[noul("a"), noul("b"), noul("c")]).await.answers;
        assert_eq!(known.iter().map(Result::is_ok).collect::<Vec<_>>(), [length >= first_end, false, true]);
    }
    let resaved =
        format!("\u{feff}{}\r\n", String::from_utf8(whole).unwrap().trim().replace('\n', "\r\n\r\n"));
    fs::write(file.path(), resaved).unwrap();
    assert_eq!(run(Scripted::down()).ask(&[noul("a"), noul("b")]).await.usage.cached, 2);
}

#[test]
fn another_kind_of_file_is_left_alone() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(file.path(), "{\"messages\": []}\n").unwrap();
    let error = supervise(Arc::new(Scripted::down()), &with_file(file.path())).err().unwrap();
    assert!(error.to_string().ends_with("it holds something other than a judge's answers"));
}

#[test]
fn specs_are_checked_when_opened() {
    let problem = |spec| open(spec, &JudgeOptions::default()).err().unwrap().to_string();
    assert!(open("none", &JudgeOptions::default()).unwrap().is_none());
    assert_eq!(
        problem("system-one:http://localhost"),
        "unknown judge `system-one`: did you mean `systemone`?"
    );
    assert!(problem("generative").contains("name its server"));
}
