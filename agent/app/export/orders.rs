//! What a person can tell the agent of one pipeline, and the answer, as they travel over HTTP.

use std::time::Duration;

use lagline_core::view::SignView;
use lagline_core::{PipelineId, Time};
use serde::{Deserialize, Serialize};
use serde_json::json;

#[derive(Clone, Debug)]
pub struct Order {
    pub pipeline: PipelineId,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Action {
    Acknowledge,
    Mute { length: Duration, reason: Option<String> },
    Unmute,
    Forget,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Receipt {
    /// The signs of past losses that an acknowledgement has cleared, and the streams that are no longer expected.
    pub cleared: usize,
    /// The signs whose faults go on.
    pub standing: Vec<SignView>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub muted_until: Option<Time>,
    /// The peers that know the pipeline, and have not taken the order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unreached: Vec<String>,
}

impl Order {
    pub fn route(&self) -> String {
        format!("/api/v1/{}", <&str>::from(&self.action))
    }

    pub fn body(&self) -> String {
        let body = match &self.action {
            Action::Mute { length, reason } => {
                json!({"pipeline": self.pipeline, "for": format!("{}ms", length.as_millis()), "reason": reason})
            }
            _ => json!({"pipeline": self.pipeline}),
        };
        body.to_string()
    }
}
