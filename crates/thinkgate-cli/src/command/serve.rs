//! `thinkgate serve`.

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args) -> anyhow::Result<crate::Exit> {
    anyhow::bail!("`serve` is not built yet")
}
