//! Runs the dashboard's comparisons in the background, and brings in a judge that is slow to arrive.

use std::sync::Arc;
use std::time::Duration;

use thinkgate::Checker;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::benchmark::warm_up;
use crate::{Comparison, Lab, LabError, Path, Scenario};

/// How long a click waits for work that is usually quick.
const PATIENCE: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(300);

pub struct Desk {
    pub(super) lab: Lab,
    pub(super) scenarios: Vec<Scenario>,
    /// The gate with its judge, which the lab's service may still be without.
    judged: Checker,
    /// Empty while the judge loads.
    loaded: watch::Receiver<Option<Result<(), String>>>,
}

impl Desk {
    /// Returns at once. Until the judge has answered a question, which may take a download or never
    /// happen, comparisons run on the code checks alone.
    pub fn open(lab: Lab, scenarios: Vec<Scenario>) -> Arc<Self> {
        let judged = Checker::clone(&lab.service.checker());
        let gate = judged.gate();
        let judge = judged.judge().filter(|_| gate.options().judge.is_some()).cloned();
        if !lab.scripts_judge {
            lab.service.set_checker(Checker::new(gate.pack().clone(), gate.options().clone(), None));
        }
        let (tell, loaded) = watch::channel(None);
        let desk = Arc::new(Self { lab, scenarios, judged, loaded });
        let opened = desk.clone();
        tokio::spawn(async move {
            let outcome = match judge {
                Some(judge) => warm_up(&judge).await.map_err(|error| error.cause.to_string()),
                None => Ok(()),
            };
            tell.send_replace(Some(outcome));
            if let Err(error) = opened.take_up_unfinished().await {
                tracing::warn!(%error, "cannot resume the lab's comparisons");
            }
        });
        desk
    }

    async fn take_up_unfinished(self: &Arc<Self>) -> Result<(), LabError> {
        self.bring_in_judge().await?;
        let unfinished = self.lab.recent().await?.into_iter().filter(|comparison| !comparison.is_finished());
        unfinished.for_each(|comparison| self.follow(comparison.id));
        Ok(())
    }

    fn has_judge(&self) -> bool {
        self.lab.service.identity() == *self.judged.gate().identity()
    }

    /// A comparison under way would refuse the change, so the judge waits for those to end.
    async fn bring_in_judge(&self) -> Result<(), LabError> {
        let is_ready = *self.loaded.borrow() == Some(Ok(()));
        if is_ready && !self.has_judge() {
            let setup = self.lab.setup();
            let is_under_way = |each: &Comparison| !each.is_finished() && each.setup == setup;
            if !self.lab.recent().await?.iter().any(is_under_way) {
                self.lab.service.set_checker(self.judged.clone());
            }
        }
        Ok(())
    }

    pub(super) fn judge_notice(&self) -> Option<String> {
        let why = match &*self.loaded.borrow() {
            _ if self.has_judge() => return None,
            None => "The judge is still loading; the first time, its model is downloaded.",
            Some(Ok(())) => "The judge is ready, and joins once no comparison is under way.",
            Some(Err(cause)) => return Some(format!("Only the code checks run, since {cause}.")),
        };
        Some(format!("Only the code checks run for now. {why}"))
    }

    pub(super) async fn start(self: &Arc<Self>, scenario: &Scenario) -> Result<String, LabError> {
        let _ = timeout(PATIENCE, self.loaded.clone().wait_for(Option::is_some)).await.is_ok();
        self.bring_in_judge().await?;
        let id = self.lab.start(scenario, Path::Plain).await?;
        self.follow(id.clone());
        self.catch_up(id.clone()).await;
        Ok(id)
    }

    /// Lets the page that comes next show the result, if that is quick. The work goes on if not.
    pub(super) async fn catch_up(self: &Arc<Self>, id: String) {
        let desk = self.clone();
        let _ = timeout(PATIENCE, tokio::spawn(async move { desk.lab.advance(&id).await })).await;
    }

    /// A review can be decided anywhere, so a comparison that waits is looked at again and again.
    fn follow(self: &Arc<Self>, id: String) {
        let desk = self.clone();
        tokio::spawn(async move {
            loop {
                match desk.lab.advance(&id).await.map(|comparison| comparison.is_finished()) {
                    Ok(false) => sleep(POLL).await,
                    Ok(true) => return,
                    // It may be waiting for the judge to join.
                    Err(LabError::SettingsChanged(_)) => sleep(PATIENCE).await,
                    Err(error) => return tracing::warn!(%error, id, "a comparison stopped"),
                }
            }
        });
    }
}
