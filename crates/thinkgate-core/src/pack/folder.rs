//! The texts of a pack, from a folder or from memory.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::text::as_saved_on_unix;
use crate::{FileError, read_text};

pub const DECLARATIONS: &str = "pack.toml";
pub const TOOLS: &str = "tools.json";
pub const POLICY: &str = "policy.md";
const TOP_LEVEL: [&str; 4] = [DECLARATIONS, crate::sandbox::FILE_NAME, TOOLS, POLICY];
const TOML_FOLDERS: [&str; 2] = ["cases", "fits"];
const MAX_FILE_BYTES: u64 = 8 << 20;

/// Texts by their path inside the pack, with byte order marks and carriage returns removed.
#[derive(Clone, Debug, Default)]
pub struct PackFiles {
    /// Where they were read from, unless the pack is bundled or in memory.
    pub folder: Option<PathBuf>,
    texts: BTreeMap<String, String>,
}

impl PackFiles {
    pub fn read(folder: &Path) -> Result<Self, FileError> {
        let mut names: Vec<String> = TOP_LEVEL.map(String::from).into();
        for inner in TOML_FOLDERS.iter().filter(|inner| folder.join(inner).is_dir()) {
            let unreadable = |error: std::io::Error| {
                FileError::new(&folder.join(inner).to_string_lossy(), error.to_string())
            };
            for entry in std::fs::read_dir(folder.join(inner)).map_err(unreadable)? {
                let name = entry.map_err(unreadable)?.file_name().to_string_lossy().into_owned();
                if name.ends_with(".toml") && !name.starts_with('.') {
                    names.push(format!("{inner}/{name}"));
                }
            }
        }
        let mut files = Self { folder: Some(folder.to_owned()), ..Self::default() };
        for name in names {
            let path = folder.join(&name);
            match path.metadata() {
                Err(error) if error.kind() == std::io::ErrorKind::NotFound => {}
                Ok(found) if found.len() > MAX_FILE_BYTES => {
                    let message =
                        format!("the file has {} bytes, and the limit is {MAX_FILE_BYTES}", found.len());
                    return Err(FileError::new(&files.path_of(&name), message));
                }
                _ => files.insert(name, &read_text(&path)?),
            }
        }
        Ok(files)
    }

    pub fn insert(&mut self, name: impl Into<String>, text: &str) {
        self.texts.insert(name.into(), as_saved_on_unix(text));
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.texts.get(name).map(String::as_str)
    }

    /// The names and texts of the files whose path starts with `prefix`, such as `cases/`.
    pub fn under<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        let all = self.texts.iter().map(|(name, text)| (name.as_str(), text.as_str()));
        all.filter(move |(name, _)| name.starts_with(prefix))
    }

    /// What to call a file in an error.
    pub fn path_of(&self, name: &str) -> String {
        self.folder.as_ref().map_or_else(|| name.to_owned(), |folder| folder.join(name).display().to_string())
    }
}

impl<N: Into<String>, T: AsRef<str>> FromIterator<(N, T)> for PackFiles {
    fn from_iter<I: IntoIterator<Item = (N, T)>>(texts: I) -> Self {
        let mut files = Self::default();
        texts.into_iter().for_each(|(name, text)| files.insert(name, text.as_ref()));
        files
    }
}
