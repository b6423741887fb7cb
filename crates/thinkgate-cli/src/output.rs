//! Where a report goes: standard output, and any files.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Context;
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
        self.reports.iter().try_for_each(|(path, format)| {
            std::fs::write(path, report.render(*format)).with_context(|| path.display().to_string())
        })
    }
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
