//! Checks every labelled write of some episodes, each from its conversation's JSON text, with no
//! judge. `benchmarks/check_speed.py` runs this and measures the process's CPU time.
//!
//! Usage: check_speed PACK EPISODES.jsonl NOW ROUNDS

use std::error::Error;
use std::path::Path;

use serde_json::Value;
use thinkgate_core::{Decision, Draft, Gate, GateOptions, Pack, read_text};

// As in the `thinkgate` command.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [pack, episodes, now, rounds] = arguments.as_slice() else {
        return Err("usage: check_speed PACK EPISODES.jsonl NOW ROUNDS".into());
    };
    let (gate, now) = (Gate::new(Pack::load(Path::new(pack))?, GateOptions::default()), now.parse()?);
    let mut requests = Vec::new();
    for line in read_text(Path::new(episodes))?.lines() {
        requests.extend(labelled_writes(&serde_json::from_str(line)?));
    }
    let (mut checks, mut flagged) = (0, 0);
    for request in (0..rounds.parse::<usize>()?).flat_map(|_| &requests) {
        let verdict = gate.plan(&Draft::new(serde_json::from_str(request)?, now)?).finish();
        checks += 1;
        flagged += usize::from(verdict.decision != Decision::Pass);
    }
    println!("{checks} {flagged}");
    Ok(())
}

/// For each labelled write, the conversation up to it, with that one call as the draft.
fn labelled_writes(episode: &Value) -> Vec<String> {
    let request = |label: &Value| {
        let mut messages =
            episode["messages"].as_array()?.get(..=label["message_index"].as_u64()? as usize)?.to_vec();
        messages.last_mut()?["tool_calls"].as_array_mut()?.retain(|call| call["id"] == label["tool_call_id"]);
        Some(Value::from(messages).to_string())
    };
    let labels = episode["labels"].as_array().into_iter().flatten();
    labels.filter(|label| label["kind"] == "write" && label["caveat"].is_null()).filter_map(request).collect()
}
