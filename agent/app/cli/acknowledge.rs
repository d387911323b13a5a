//! `lagline acknowledge`.

use anyhow::Context;
use lagline_core::PipelineId;
use lagline_core::words::counted;
use lagline_systems::util::scalar::Parsed;
use lagline_systems::util::terminal::plain;

use super::picking::pick;
use super::{AgentFlag, print};
use crate::export::report::Acknowledged;

#[derive(clap::Args)]
pub struct Acknowledge {
    #[command(flatten)]
    agent: AgentFlag,
    /// NAME, or NAMESPACE/NAME
    pipeline: Parsed<PipelineId>,
}

impl Acknowledge {
    pub async fn execute(self) -> anyhow::Result<()> {
        let (client, Parsed(wanted)) = (self.agent.client()?, self.pipeline);
        let found = pick(&client.report_on(wanted.as_str()).await?, &wanted)?;
        let name = found.with_context(|| format!("the agent knows no pipeline named {wanted}"))?.full_name();
        let Acknowledged { cleared, standing } =
            serde_json::from_str(&client.acknowledge(&name).await?).context("the answer is not lagline's")?;
        let mut text = match cleared {
            0 => format!("{} has no sign of a past loss.\n", plain(&name)),
            _ => format!("Acknowledged {} of {}.\n", counted(cleared as u64, "finding"), plain(&name)),
        };
        for sign in standing {
            text += &format!("This stays until it is mended: {}. {}\n", plain(&sign.summary()), plain(&sign.remedy));
        }
        Ok(print(&text)?)
    }
}
