//! All that a poller says in its tests, kept as a snapshot, so that a change to the shared rules shows in each system.

use lagline_core::Opinion;

/// The snapshot has the polls at which more than a number changed. `LAGLINE_TEST_TRANSCRIPTS` names a folder that gets
/// every poll, for comparing two builds.
#[derive(Default)]
pub struct Transcript {
    lines: Vec<(bool, String)>,
    gist: String,
}

impl Transcript {
    pub fn begin(&mut self, story: &str) {
        self.lines.push((true, story.to_owned()));
        self.gist.clear();
    }

    pub fn note(&mut self, second: u64, said: &Opinion) {
        let lag = said.lag.lag.map(|lag| format!(" {:.1}", lag.as_secs_f64())).unwrap_or_default();
        let cause = said.cause.as_ref().map(|cause| {
            let side = cause.side.map_or("-".to_owned(), |side| side.to_string());
            format!(" [{side} {} {}]", cause.class, cause.code.as_deref().unwrap_or("-"))
        });
        let (status, quality, cause) = (said.status, said.lag.quality, cause.unwrap_or_default());
        let first_clause = said.reason.split(';').take(1).flat_map(|clause| clause.split(' '));
        let words: Vec<&str> = first_clause.filter(|word| !word.contains(char::is_numeric)).collect();
        let gist = format!("{status} {quality} {cause} {}", words.join(" "));
        let is_new = gist != self.gist;
        self.gist = gist;
        self.lines.push((is_new, format!("{second:>6} {status}, {quality}{lag}{cause}: {}", said.reason)));
    }

    pub fn assert_unchanged(self, name: &str) {
        let text = |all: bool| -> String {
            self.lines.iter().filter(|(is_new, _)| all || *is_new).map(|(_, line)| format!("{line}\n")).collect()
        };
        if let Some(folder) = std::env::var_os("LAGLINE_TEST_TRANSCRIPTS") {
            std::fs::write(std::path::Path::new(&folder).join(name), text(true)).unwrap();
        }
        insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
            insta::assert_snapshot!(name, text(false));
        });
    }
}
