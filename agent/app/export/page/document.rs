//! What surrounds every page, and the policy that keeps it self-contained.

use std::sync::LazyLock;
use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use lagline_core::Time;
use lagline_core::view::LineCounts;
use lagline_core::words::counted;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::export::text;

const STYLE: &str = include_str!("style.css");
const CHART_SCRIPT: &str = include_str!("readout.js");
const LIVE_SCRIPT: &str = include_str!("live.js");
/// Without the script, the whole page is loaded again this often.
const RELOAD_SECONDS: u32 = 5;

/// Allows the stylesheet and the scripts by their hashes. So no element may have a `style` attribute.
static SOURCES: LazyLock<String> = LazyLock::new(|| {
    let [style, chart, live] =
        [STYLE, CHART_SCRIPT, LIVE_SCRIPT].map(|text| STANDARD.encode(digest(&SHA256, text.as_bytes())));
    format!(
        "default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{chart}' 'sha256-{live}'; \
         connect-src 'self'; img-src data:; base-uri 'none'; form-action 'self'"
    )
});

/// The Content-Security-Policy as a header, which alone can forbid framing.
pub static POLICY: LazyLock<String> = LazyLock::new(|| format!("{}; frame-ancestors 'none'", *SOURCES));

#[derive(Clone, Copy)]
pub(super) enum Frame {
    Live {
        now: Time,
        is_starting: bool,
        overdue: Option<Duration>,
        agents: usize,
    },
    Saved,
    /// It shows no figures.
    Plain,
}

pub(super) fn document(title: &str, frame: Frame, input: Option<LineCounts>, body: Markup) -> String {
    let (is_live, is_starting, overdue) = match frame {
        Frame::Live { is_starting, overdue, .. } => (true, is_starting, overdue),
        _ => (false, false, None),
    };
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta id="policy" http-equiv="Content-Security-Policy" content=(*SOURCES);
                meta name="viewport" content="width=device-width, initial-scale=1";
                // With no address this is a reload, which keeps the scroll position. A fragment would stop it.
                @if is_live { noscript { meta http-equiv="refresh" content=(RELOAD_SECONDS); } }
                title { (title) " · lagline" }
                link rel="icon" href="data:,";
                style { (PreEscaped(STYLE)) }
            }
            body {
                div id="page" data-starting[is_starting] data-overdue=[overdue.map(|late| late.as_secs())] {
                    (masthead(frame))
                    main { (body) }
                    footer.aside {
                        @if let Some(input) = input { (text::lines(input)) " · " }
                        "lagline " (env!("CARGO_PKG_VERSION"))
                    }
                }
                script type="module" { (PreEscaped(CHART_SCRIPT)) }
                @if is_live { script type="module" { (PreEscaped(LIVE_SCRIPT)) } }
            }
        }
    };
    page.into_string()
}

fn masthead(frame: Frame) -> Markup {
    html! {
        header.masthead {
            span.brand { svg viewBox="0 0 24 16" aria-hidden="true" { path d="M1 14h5L13 2v12h10" {} } "lagline" }
            @match frame {
                Frame::Live { now, agents, .. } => span {
                    @if agents > 0 { "This agent and " (counted(agents as u64, "peer")) " · " }
                    "as of " time id="clock" datetime=(now) { (now.format("%F %T UTC")) }
                },
                Frame::Saved => span { "A saved log, not a live view · times are UTC" },
                Frame::Plain => {},
            }
        }
    }
}
