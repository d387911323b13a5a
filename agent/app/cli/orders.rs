//! `lagline acknowledge`, `mute`, `unmute` and `forget`.

use anyhow::{Context, anyhow};
use lagline_core::PipelineId;
use lagline_core::words::counted;
use lagline_systems::util::scalar::{Interval, Parsed};
use lagline_systems::util::terminal::plain;

use super::picking::pick;
use super::{AgentFlag, misuse, print};
use crate::export::orders::{Action, Order, Receipt};

#[derive(clap::Args)]
pub struct Target {
    #[command(flatten)]
    agent: AgentFlag,
    /// NAME, or NAMESPACE/NAME
    pipeline: Parsed<PipelineId>,
}

#[derive(clap::Args)]
pub struct Mute {
    #[command(flatten)]
    target: Target,
    /// For how long, such as 30m or 2h. It replaces an earlier mute
    #[arg(long = "for", value_name = "DURATION")]
    length: Parsed<Interval>,
    /// Why, for whoever looks next
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

impl Mute {
    pub async fn execute(self) -> anyhow::Result<()> {
        if self.length.get().as_millis() == 0 {
            return Err(misuse(anyhow!("--for must be longer than zero; `lagline unmute` ends a mute")));
        }
        self.target.order(Action::Mute { length: self.length.get(), reason: self.reason }).await
    }
}

impl Target {
    pub async fn order(self, action: Action) -> anyhow::Result<()> {
        let (client, Parsed(wanted)) = (self.agent.client()?, self.pipeline);
        let found = pick(&client.report_on(wanted.as_str()).await?, &wanted)?;
        let was_muted = found.as_ref().is_none_or(|it| it.muted_until.is_some());
        // The agent says so itself if it does not know the name.
        let order = Order { pipeline: found.and_then(|it| it.full_name().parse().ok()).unwrap_or(wanted), action };
        let answer = client.send(&order.route(), order.body()).await?;
        let receipt: Receipt = serde_json::from_str(&answer).context("the answer is not lagline's")?;
        let lines = confirmation(&order, &receipt, was_muted);
        Ok(print(&lines.iter().map(|line| format!("{}\n", plain(line))).collect::<String>())?)
    }
}

fn confirmation(Order { pipeline: name, action }: &Order, receipt: &Receipt, was_muted: bool) -> Vec<String> {
    let unreached = receipt.unreached.iter();
    let mut lines = Vec::new();
    match action {
        Action::Acknowledge => {
            lines.push(match receipt.cleared {
                0 => format!("{name} has no sign of a past loss."),
                cleared => format!("Acknowledged {} of {name}.", counted(cleared as u64, "finding")),
            });
            let standing = receipt.standing.iter();
            lines.extend(standing.map(|it| format!("This stays until it is mended: {}. {}", it.summary(), it.remedy)));
        }
        Action::Mute { .. } => {
            let until = receipt.muted_until.unwrap_or_default().format("%F %T UTC");
            lines.push(format!("{name} is muted until {until}. Its figures are still shown."));
            lines.extend(unreached.map(|node| format!("{node} did not answer, so this agent holds the mute for it.")));
        }
        Action::Unmute if was_muted => lines.push(format!("{name} is no longer muted.")),
        Action::Unmute => lines.push(format!("{name} was not muted.")),
        Action::Forget => {
            lines.push(format!(
                "Forgot {name}. It returns if an input shows it or names it, unless the config ignores it."
            ));
            lines
                .extend(unreached.map(|node| format!("{node} did not answer. If it comes back, forget {name} again.")));
        }
    }
    lines
}
