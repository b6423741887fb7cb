//! `thinkgate test`.

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args) -> anyhow::Result<crate::Exit> {
    anyhow::bail!("`test` is not built yet")
}
