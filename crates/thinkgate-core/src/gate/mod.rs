//! The one gate that every interface calls.

mod ablation;
mod agreement;
mod check;
mod draft;
mod generic;
mod handoff;
mod inquiry;
mod scene;
mod taken_back;
mod thresholds;
mod topic;
mod triage;
mod turn_end;
mod view;
mod write;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use ablation::Ablation;
pub use check::Check;
pub use draft::{Draft, DraftError};
pub(crate) use scene::Scene;
pub use thresholds::Thresholds;
pub use triage::{CLARIFY, Survey, Triaged};

use crate::pack::Fit;
use crate::{Conversation, Identity, JudgeCard, Pack, Source};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Profile {
    #[default]
    Default,
    /// The JevAct paper's settings, for reproducing it. A check that breaks lets the call pass.
    Paper,
}

#[derive(Clone, Debug, Default)]
pub struct GateOptions {
    pub profile: Profile,
    /// Without one, no question is asked and none can stop a call.
    pub judge: Option<JudgeCard>,
    /// Check and record, but change nothing.
    pub shadow: bool,
    /// Rules to put in shadow besides those that the pack does.
    pub shadow_rules: Vec<String>,
    /// Ask even what cannot change the outcome, and name every open step, as calibration needs.
    pub ask_all: bool,
    /// Replaces the pack's own fit for the judge.
    pub fit: Option<Fit>,
    pub ablation: Option<Ablation>,
}

/// A pack under fixed settings. It is cheap to clone and can be shared between threads.
#[derive(Clone)]
pub struct Gate(Arc<Settled>);

struct Settled {
    pack: Arc<Pack>,
    options: GateOptions,
    thresholds: Thresholds,
    identity: Identity,
}

impl Gate {
    pub fn new(pack: impl Into<Arc<Pack>>, mut options: GateOptions) -> Self {
        let pack = pack.into();
        options.judge.take_if(|_| options.ablation.is_some_and(|ablation| ablation != Ablation::JudgeOnly));
        let thresholds = Thresholds::select(&pack, &options);
        let identity = Identity {
            pack: pack.name.clone(),
            pack_hash: pack.hash.clone(),
            judge: options.judge.as_ref().map_or("none", |judge| &judge.identity).to_owned(),
            thresholds: thresholds.hash(&options),
        };
        Self(Arc::new(Settled { pack, options, thresholds, identity }))
    }

    pub fn pack(&self) -> &Arc<Pack> {
        &self.0.pack
    }

    pub fn options(&self) -> &GateOptions {
        &self.0.options
    }

    pub fn thresholds(&self) -> &Thresholds {
        &self.0.thresholds
    }

    pub fn identity(&self) -> &Identity {
        &self.0.identity
    }

    /// Whether the gate as a whole only watches.
    pub fn is_shadow(&self) -> bool {
        self.options().shadow || self.pack().shadow
    }

    /// Runs the code checks. This blocks for as long as the pack's script runs.
    pub fn plan(&self, draft: &Draft) -> Check {
        Check::plan(self, draft)
    }

    /// Whether a draft of text alone could be sent back if it followed this conversation.
    pub fn may_stop_text(&self, conversation: &Conversation) -> bool {
        let has_unmet_requirement = || {
            let scene = Scene::following(self.pack(), conversation);
            self.pack().generic.unresolved_error && turn_end::unmet_requirement(&scene).is_some()
        };
        self.options().judge.is_some() && (self.pack().handoff.is_some() || has_unmet_requirement())
    }

    fn is_paper(&self) -> bool {
        self.options().profile == Profile::Paper
    }

    /// Whether a finding from this source counts against a write.
    fn heeds(&self, source: Source) -> bool {
        source == Source::Judge || self.options().ablation != Some(Ablation::JudgeOnly)
    }

    fn asks_in_turn(&self) -> bool {
        !self.asks_all() && self.options().judge.as_ref().is_some_and(|judge| judge.in_turn)
    }

    fn asks_all(&self) -> bool {
        self.options().ask_all || self.is_paper()
    }
}

impl std::str::FromStr for Profile {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name {
            "default" => Ok(Self::Default),
            "paper" => Ok(Self::Paper),
            _ => Err(format!("unknown profile `{name}`; expected `default` or `paper`")),
        }
    }
}
