//! What surrounds every page, and the policy that keeps it self-contained.

use std::sync::LazyLock;

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use lagline_core::view::LineCounts;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::Moment;
use crate::export::text;

const STYLE: &str = include_str!("style.css");
const REFRESH_SECONDS: u32 = 5;

/// Allows the one stylesheet, by its hash, and the blank icon. So no element may have a `style` attribute.
static SOURCES: LazyLock<String> = LazyLock::new(|| {
    let hash = STANDARD.encode(digest(&SHA256, STYLE.as_bytes()));
    format!("default-src 'none'; style-src 'sha256-{hash}'; img-src data:; base-uri 'none'; form-action 'none'")
});

/// The Content-Security-Policy as a header, which alone can forbid framing.
pub static POLICY: LazyLock<String> = LazyLock::new(|| format!("{}; frame-ancestors 'none'", *SOURCES));

pub(super) fn document(title: &str, moment: Moment, input: Option<LineCounts>, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(*SOURCES);
                meta name="viewport" content="width=device-width, initial-scale=1";
                // With no address this is a reload, which keeps the scroll position. A fragment would stop it.
                @if let Moment::Live(_) = moment { meta http-equiv="refresh" content=(REFRESH_SECONDS); }
                title { (title) " · lagline" }
                link rel="icon" href="data:,";
                style { (PreEscaped(STYLE)) }
            }
            body {
                header.masthead {
                    span.brand { svg viewBox="0 0 24 16" aria-hidden="true" { path d="M1 14h5L13 2v12h10" {} } "lagline" }
                    @match moment {
                        Moment::Live(now) => span { (now.format("%F %T UTC")) " · refreshes every " (REFRESH_SECONDS) "s" },
                        Moment::Saved => span { "A saved log, not a live view · times are UTC" },
                    }
                }
                main { (body) }
                footer.aside {
                    @if let Some(input) = input { (text::lines(input)) " · " }
                    "lagline " (env!("CARGO_PKG_VERSION"))
                }
            }
        }
    };
    page.into_string()
}
