//! Requests that need no judge or script go on while others wait for one. Only the order in which
//! requests finish is asserted.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use serde_json::{Value, json};
use thinkgate::judge::{Judge, JudgeOptions, Replies, Scripted, supervise};
use thinkgate::{JudgeCard, Pack, PackFiles, Query};
use tokio::sync::Semaphore;

use crate::harness::*;

/// It fails a test that would otherwise hang.
const PATIENCE: Duration = Duration::from_secs(60);

/// A scripted judge that answers only while it is open.
struct Stalled(Scripted, Arc<Semaphore>);

#[async_trait::async_trait]
impl Judge for Stalled {
    fn card(&self) -> JudgeCard {
        self.0.card()
    }

    async fn ask(&self, queries: &[Query]) -> Replies {
        let _open = self.1.acquire().await;
        self.0.ask(queries).await
    }
}

fn pack_with(rules: &str, script: &str) -> Pack {
    let mut files = PackFiles::default();
    files.insert("pack.toml", &[include_str!("../../../../tests/server/pack/pack.toml"), rules].concat());
    files.insert("checks.js", &[include_str!("../../../../tests/server/pack/checks.js"), script].concat());
    Pack::from_files(files).expect("the pack is sound")
}

fn closing(words: &str) -> Value {
    json!({"messages": [user(words), calling(&[("close_account", json!({}))])]})
}

async fn everything_else_works(gate: &Running) {
    assert_eq!(gate.check(json!({"messages": messages(&[refund(10)])})).await["decision"], "pass");
    let review = gate.approved(turn(&[refund(150)])).await;
    assert_eq!(gate.claim(&review, json!({})).await.0, 200);
    assert_eq!((gate.get(AGENT, "/metrics").await.0, gate.get("", "/healthz").await.0), (200, 200));
}

/// The server has one thread and one database connection here, so a waiting request holds neither.
#[tokio::test]
async fn requests_that_wait_for_the_judge_leave_room_for_the_rest() {
    const SENT: usize = 40;
    for (limit, size, seats) in [("requests = 16", 10, 8), ("buffered_bytes = 100_000", 12_000, 4)] {
        let open = Arc::new(Semaphore::new(1));
        let judge =
            supervise(Arc::new(Stalled(Scripted::always(1.0), open.clone())), &JudgeOptions::default());
        let config = config(&format!("[limits]\nbody_bytes = 50_000\n{limit}"));
        let gate = Running::with(checker(pack(), judge.ok()), config).await;
        gate.check(closing("Close it, as the judge has heard before.")).await;

        let shut = open.acquire().await.unwrap();
        let bodies: Vec<_> = (0..SENT).map(|n| closing(&format!("Close it. {n:size$}"))).collect();
        let mut waiting = FuturesUnordered::new();
        let meanwhile = async {
            for (sent, body) in bodies.iter().enumerate() {
                waiting.push(gate.post(AGENT, "/v1/check", body));
                if sent >= seats {
                    let (status, refusal) = waiting.next().await.unwrap();
                    assert!(
                        status == 503 && refusal.to_string().contains("waiting for the judge"),
                        "{refusal}"
                    );
                }
            }
            everything_else_works(&gate).await;
            assert_eq!(
                gate.check(closing("Close it, as the judge has heard before.")).await["decision"],
                "pass"
            );
        };
        tokio::time::timeout(PATIENCE, meanwhile).await.unwrap();

        drop(shut);
        let decisions: Vec<_> = waiting.map(|(_, mut ruling)| ruling["decision"].take()).collect().await;
        assert_eq!(decisions, vec!["pass"; seats]);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_runaway_script_does_not_hold_the_thread_that_serves_other_requests() {
    const RULE: &str = "[rules.endless]\ntools = [\"close_account\"]\nmessage = \"Never.\"";
    let pack = pack_with(RULE, "function endless() { for (;;) {} }");
    let (gate, body) = (Running::with(checker(pack, None), config("")).await, closing("Close it."));
    // Several in a row, since the first could be served before the script starts.
    let others = async {
        for _ in 0..5 {
            tokio::time::sleep(Duration::from_millis(20)).await;
            assert_eq!(gate.get(AGENT, "/v1/pack").await.0, 200);
        }
    };
    let mut runaway = std::pin::pin!(gate.check(body));
    tokio::select! {
        ruling = &mut runaway => panic!("the other requests waited for {ruling}"),
        () = others => {}
    }
    assert_eq!(runaway.await["calls"][0]["findings"][0]["id"], "check_failed");
}
