//! Runs the fuzz targets on the inputs that are kept: their seeds, and whatever once broke them.

#[path = "../../../../fuzz/src/invariants/mod.rs"]
mod invariants;

use std::path::Path;

fn replay(target: &str, hold: fn(&[u8])) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fuzz/inputs").join(target);
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        println!("{}", path.display());
        hold(&std::fs::read(path).unwrap());
    }
}

#[test]
fn rules() {
    replay("rules", invariants::rules::hold);
}

#[test]
fn streams() {
    replay("streams", invariants::streams::hold);
}

#[test]
fn logs() {
    replay("logs", invariants::logs::hold);
}

#[test]
fn packs() {
    replay("packs", invariants::packs::hold);
}
