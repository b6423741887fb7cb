//! `thinkgate compile`.

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args) -> anyhow::Result<crate::Exit> {
    anyhow::bail!("`compile` is not built yet")
}
