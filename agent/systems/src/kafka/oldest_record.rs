//! Looks for the oldest record that a group owes, at as little cost to the brokers as it can.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use lagline_core::{Quality, Time};

use super::backlog::{Bookmark, Look, PartitionLog, Sighting};
use super::bisection::Bisection;
use super::client::KafkaClient;
use super::wire::{Fetch, FetchRange, Fetched, FirstOwed, KafkaError, ListOffsets, PartitionId};

const BYTES_PER_POLL: usize = 16 << 20;
/// A broker sends nothing of a batch that is over the limit, so the limit is raised in steps. The last fills a request.
const FIRST_LIMIT: i32 = 1 << 10;
const LIMIT_STEP: i32 = 32;
const BYTES_PER_REQUEST: i32 = 4 << 20;
/// Each question by time makes a broker search an index, and read from a segment.
const QUESTIONS_PER_POLL: usize = 20_000;
const SEARCHES_AT_ONCE: usize = 128;
/// The partitions of a group that are looked at first. More follow only if they could have an older record.
const FIRST_LOOKS: usize = 4;
/// Each refusal is a line in the broker's audit log.
const RETRY_READ_AFTER: Duration = Duration::from_secs(600);
/// A producer's clock may be ahead by this much.
const CLOCK_SKEW: Duration = Duration::from_secs(3600);

type Sightings = BTreeMap<PartitionId, Sighting>;

pub struct OldestRecordFinder {
    may_fetch: bool,
    /// By topic.
    read_refused_at: BTreeMap<Arc<str>, Instant>,
    /// What is left for this poll.
    bytes: usize,
    questions: usize,
    deadline: Instant,
}

impl OldestRecordFinder {
    pub fn new(may_fetch: bool) -> OldestRecordFinder {
        OldestRecordFinder {
            may_fetch,
            read_refused_at: BTreeMap::new(),
            bytes: 0,
            questions: 0,
            deadline: Instant::now(),
        }
    }

    pub fn start_poll(&mut self, time: Duration) {
        self.read_refused_at.retain(|_, at| at.elapsed() < RETRY_READ_AFTER);
        (self.bytes, self.questions, self.deadline) = (BYTES_PER_POLL, QUESTIONS_PER_POLL, Instant::now() + time);
    }

    pub fn is_spent(&self) -> bool {
        self.bytes == 0 || self.questions == 0 || Instant::now() >= self.deadline
    }

    pub fn was_refused(&self, topic: &str) -> bool {
        self.read_refused_at.contains_key(topic)
    }

    /// Looks at a group's partitions, likeliest first, until none is left that could be older than one that was found.
    pub async fn look(
        &mut self,
        client: &mut KafkaClient,
        mut places: Vec<(&PartitionId, &mut Bookmark, &PartitionLog)>,
        now: Time,
    ) {
        let mut oldest = places.iter().filter_map(|(_, bookmark, _)| bookmark.age(now)).max();
        places.retain(|(_, bookmark, log)| bookmark.needs_look(log));
        places.sort_by_cached_key(|(_, bookmark, log)| Reverse(bookmark.urgency(log, now)));
        let mut rest = places.as_mut_slice();
        let mut count =
            FIRST_LOOKS.max(rest.partition_point(|(_, bookmark, log)| bookmark.urgency(log, now) == Duration::MAX));
        while !rest.is_empty() && !self.is_spent() {
            let (round, later) = rest.split_at_mut(count.min(rest.len()));
            let bookmarks = round.iter().map(|(id, bookmark, _)| (*id, &**bookmark));
            let sightings = self.find(client, bookmarks.collect(), now).await;
            for (id, bookmark, log) in round {
                bookmark.look = Look::Tried;
                sightings.get(id).into_iter().for_each(|sighting| bookmark.note(*sighting, log, now));
                oldest = oldest.max(bookmark.age(now));
            }
            // An estimate is only good to a tenth or so.
            let could_be_older = |urgency: Duration| oldest.is_none_or(|oldest| urgency > oldest.mul_f64(1.1));
            let needless;
            (rest, needless) = later
                .split_at_mut(later.partition_point(|(_, bookmark, log)| could_be_older(bookmark.urgency(log, now))));
            needless.iter_mut().for_each(|(_, bookmark, _)| bookmark.look = Look::Needless);
            count = count.saturating_mul(FIRST_LOOKS);
        }
    }

    async fn find(
        &mut self,
        client: &mut KafkaClient,
        mut bookmarks: BTreeMap<&PartitionId, &Bookmark>,
        now: Time,
    ) -> Sightings {
        let readable = bookmarks.iter().filter(|(id, _)| self.may_fetch && !self.was_refused(&id.topic));
        let ranges = readable
            .map(|(id, bookmark)| ((*id).clone(), FetchRange { from: bookmark.clear_to, max_bytes: FIRST_LIMIT }));
        let mut sightings = self.fetch(client, ranges.collect()).await;
        bookmarks.retain(|id, _| !sightings.contains_key(id));
        if !bookmarks.is_empty() && !self.is_spent() {
            sightings.extend(self.ask_by_time(client, bookmarks, now).await);
        }
        sightings
    }

    async fn fetch(&mut self, client: &mut KafkaClient, mut ranges: BTreeMap<PartitionId, FetchRange>) -> Sightings {
        let mut sightings = Sightings::new();
        let mut to_ask_alone = BTreeMap::new();
        while ranges.len() + to_ask_alone.len() > 0 && !self.is_spent() {
            let mut room = BYTES_PER_REQUEST;
            let fits = |_: &PartitionId, range: &mut FetchRange| {
                (range.max_bytes <= room).then(|| room -= range.max_bytes).is_some()
            };
            let mut round: BTreeMap<PartitionId, FetchRange> = ranges.extract_if(.., fits).collect();
            if round.is_empty() {
                round.extend(to_ask_alone.pop_first());
            }
            for (id, answer) in client.ask_leaders(round.clone(), |ranges| Fetch { ranges }).await {
                let (Some(&range), Ok(fetched)) = (round.get(&id), &answer) else {
                    if answer.is_err_and(|refusal| refusal.is(KafkaError::TOPIC_DENIED)) {
                        self.read_refused_at.insert(id.topic, Instant::now());
                    }
                    continue;
                };
                self.bytes = self.bytes.saturating_sub(fetched.bytes);
                match sighting_in(fetched, range) {
                    Ok(sighting) => drop(sightings.insert(id, sighting)),
                    // Tiered storage serves one remote partition in each request, so a higher limit may not help. One
                    // that is asked for alone gets its first batch, wherever that is and however large.
                    Err(Some(_)) if fetched.bytes == 0 && round.len() > 1 && range.max_bytes > FIRST_LIMIT => {
                        to_ask_alone.insert(id, range);
                    }
                    Err(further) => ranges.extend(further.map(|further| (id, further))),
                }
            }
        }
        sightings
    }

    /// It takes markers and aborted records for records.
    async fn ask_by_time(
        &mut self,
        client: &mut KafkaClient,
        bookmarks: BTreeMap<&PartitionId, &Bookmark>,
        now: Time,
    ) -> Sightings {
        let ends = bookmarks.keys().map(|id| ((*id).clone(), ListOffsets::END)).collect();
        let (mut sightings, mut searches) = (Sightings::new(), BTreeMap::new());
        for (id, stable_end) in client.ask_leaders(ends, of_stable).await {
            let (Some(bookmark), Ok(stable_end)) = (bookmarks.get(&id), stable_end) else { continue };
            match stable_end.offset.saturating_sub(bookmark.clear_to) {
                ..0 => {}
                0 => drop(sightings.insert(id, Sighting::Clear { to: stable_end.offset, is_held: true })),
                1 if !bookmark.is_doubtful => drop(sightings.insert(id, Sighting::LoneOffset)),
                _ => drop(
                    searches.insert(id, Bisection::new(bookmark.clear_to, now.plus(CLOCK_SKEW).nanos() / 1_000_000)),
                ),
            }
        }
        // If all went side by side, the time could run out with none of them finished.
        let mut waiting = searches.into_iter();
        while waiting.len() > 0 && !self.is_spent() {
            let searches = waiting.by_ref().take(SEARCHES_AT_ONCE).collect();
            sightings.extend(self.bisect(client, searches).await);
        }
        sightings
    }

    async fn bisect(&mut self, client: &mut KafkaClient, mut searches: BTreeMap<PartitionId, Bisection>) -> Sightings {
        let mut sightings = Sightings::new();
        while !searches.is_empty() {
            self.questions = self.questions.saturating_sub(searches.len());
            let questions = searches.iter().filter_map(|(id, search)| Some((id.clone(), search.question()?)));
            let answers = client.ask_leaders(questions.collect(), of_stable).await;
            searches.retain(|id, search| {
                let Some(Ok(found)) = answers.get(id) else { return false };
                search.take(*found);
                let is_over = search.question().is_none();
                sightings.extend(search.sighting().filter(|_| is_over).map(|sighting| (id.clone(), sighting)));
                !is_over && !self.is_spent()
            });
        }
        sightings
    }
}

fn of_stable(times_ms: Vec<(PartitionId, i64)>) -> ListOffsets {
    ListOffsets { times_ms, is_stable_only: true }
}

/// Or else what to fetch next, if that can help.
fn sighting_in(fetched: &Fetched, asked: FetchRange) -> Result<Sighting, Option<FetchRange>> {
    match fetched.first_owed {
        FirstOwed::Record { offset, stamp_ms, is_append_time } => Ok(Sighting::Record {
            offset,
            stamp_ms,
            quality: if is_append_time { Quality::Measured } else { Quality::Reported },
        }),
        // Its consumer reads past open transactions, where this fetch cannot follow.
        _ if asked.from > fetched.stable_end => Err(None),
        FirstOwed::NoneBefore(to) if to >= fetched.stable_end => {
            Ok(Sighting::Clear { to, is_held: fetched.stable_end < fetched.end })
        }
        FirstOwed::NoneBefore(from) if from > asked.from || asked.max_bytes < BYTES_PER_REQUEST => {
            Err(Some(FetchRange { from, max_bytes: (asked.max_bytes * LIMIT_STEP).min(BYTES_PER_REQUEST) }))
        }
        _ => Err(None),
    }
}
