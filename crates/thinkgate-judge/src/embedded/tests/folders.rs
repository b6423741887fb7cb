use std::fs;

use serde_json::json;
use thinkgate_model::FILES;

use super::*;

#[test]
fn identities_tell_models_apart_and_survive_a_move() {
    let identity = |seed| judge_in(tiny_model::folder(seed).path()).card().identity;
    assert_eq!(identity(1), identity(1));
    assert_ne!(identity(1), identity(2));
    assert_eq!(Embedded::new(Some("acme/nli@v2")).unwrap().card().identity, "local:acme/nli@v2");
}

#[test]
fn a_name_that_leads_nowhere_is_refused_at_once() {
    for name in ["", "nli", "./missing", "/no/folder", "a/b/c", "acme/..", "acme/nli@", "acme/nli@../x"] {
        let error = Embedded::new(Some(name)).err().unwrap().to_string();
        assert!(error.contains("neither a folder nor"), "{name}: {error}");
    }
    let folder = tiny_model::folder(1);
    fs::remove_file(folder.path().join("tokenizer.json")).unwrap();
    assert!(Embedded::new(folder.path().to_str()).err().unwrap().to_string().contains("tokenizer.json`"));
}

#[tokio::test]
async fn a_damaged_file_is_named() {
    for name in FILES {
        let folder = tiny_model::folder(1);
        let file = folder.path().join(name);
        let whole = fs::read(&file).unwrap();
        for damaged in [&[][..], &whole[..whole.len() - 1], b"version https://git-lfs.github.com/spec/v1"] {
            fs::write(&file, damaged).unwrap();
            let error = failure(&judge_in(folder.path())).await;
            assert!(error.contains(&format!("cannot load `{}`", file.display())), "{error}");
        }
    }
}

#[tokio::test]
async fn a_model_of_another_kind_is_refused_with_the_reason() {
    let folder = tiny_model::folder(1);
    for (setting, value, reason) in [
        ("model_type", json!("bert"), "`model_type` is \"bert\""),
        ("conv_kernel_size", json!(3), "`conv_kernel_size` is 3"),
        ("id2label", json!({"0": "sad", "1": "glad"}), "must name `entailment`"),
        ("num_attention_heads", json!(0), "`num_attention_heads` is 0"),
        ("num_hidden_layers", json!(3), "no tensor `deberta.encoder.layer.2."),
        ("intermediate_size", json!(64), "has shape [48, 32], but the configuration says [64, 32]"),
        ("vocab_size", json!(10), "has 99 tokens and the model has 10"),
    ] {
        tiny_model::configure(folder.path(), setting, value);
        let error = failure(&judge_in(folder.path())).await;
        assert!(error.contains(reason), "{error}");
    }
}

#[tokio::test]
async fn files_saved_on_windows_give_the_same_answer() {
    let folder = tiny_model::folder(1);
    let clean = yes(&judge_in(folder.path()), noul("hi", "Yes.")).await;
    for file in ["config.json", "tokenizer.json"].map(|name| folder.path().join(name)) {
        fs::write(&file, format!("\u{feff}\r\n{}\r\n\r\n", fs::read_to_string(&file).unwrap())).unwrap();
    }
    assert_eq!(yes(&judge_in(folder.path()), noul("hi", "Yes.")).await, clean);
}
