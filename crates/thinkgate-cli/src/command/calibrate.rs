//! `thinkgate calibrate`.

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args) -> anyhow::Result<crate::Exit> {
    anyhow::bail!("`calibrate` is not built yet")
}
