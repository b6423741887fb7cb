//! `thinkgate review`.

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args) -> anyhow::Result<crate::Exit> {
    anyhow::bail!("`review` is not built yet")
}
