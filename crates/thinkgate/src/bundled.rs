//! The packs that are compiled into the library.

use include_dir::{Dir, include_dir};
use thinkgate_core::PackFiles;

static PACKS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../packs");

pub fn names() -> impl Iterator<Item = &'static str> {
    PACKS.dirs().filter_map(|pack| pack.path().to_str())
}

pub fn files(name: &str) -> Option<PackFiles> {
    let pack = PACKS.dirs().find(|pack| pack.path().as_os_str() == name)?;
    let files = pack.files().chain(pack.dirs().flat_map(Dir::files));
    let named = |file: &'static include_dir::File<'_>| {
        Some((file.path().strip_prefix(name).ok()?.to_str()?, file.contents_utf8()?))
    };
    Some(files.filter_map(named).collect())
}
