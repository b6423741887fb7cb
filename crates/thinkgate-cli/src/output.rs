//! Where a command's results go: reports to standard output and to files, and packs to folders.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Context;
use thinkgate::Pack;
use thinkgate_eval::report::{Format, Report};

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Report")]
pub struct ReportArgs {
    /// Print the report as JSON
    #[arg(long)]
    pub json: bool,
    /// Also write the report to this .json, .md or .html file; may be repeated
    #[arg(long = "report", value_name = "FILE", value_parser = report_file)]
    pub reports: Vec<(PathBuf, Format)>,
}

impl ReportArgs {
    /// Prints the report and writes its files.
    pub fn publish(&self, report: &Report) -> anyhow::Result<()> {
        let saved = self.save(report);
        let format = if self.json { Format::Json } else { Format::Text };
        std::io::stdout().write_all(report.render(format).as_bytes())?;
        saved
    }

    pub fn save(&self, report: &Report) -> anyhow::Result<()> {
        self.reports.iter().try_for_each(|(path, format)| write_file(path, &report.render(*format)))
    }
}

pub fn write_file(path: &Path, text: &str) -> anyhow::Result<()> {
    let written =
        path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(path, text));
    written.with_context(|| path.display().to_string())
}

pub fn write_pack(folder: &Path, pack: &Pack) -> anyhow::Result<()> {
    pack.files.under("").try_for_each(|(name, text)| write_file(&folder.join(name), text))
}

/// Whether a pack can be written there without touching anything of the user's.
pub fn is_new_or_empty(folder: &Path) -> bool {
    folder.read_dir().map_or(!folder.exists(), |mut entries| entries.next().is_none())
}

/// Checked before the work starts, which may take hours.
fn report_file(name: &str) -> Result<(PathBuf, Format), String> {
    let path = PathBuf::from(name);
    let format = Format::of(&path).ok_or("the name must end in `.json`, `.md`, `.html` or `.txt`")?;
    match path.parent().filter(|folder| *folder != "" && !folder.is_dir()) {
        Some(folder) => Err(format!("there is no folder `{}`", folder.display())),
        None => Ok((path, format)),
    }
}
