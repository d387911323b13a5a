//! Who follows whom among the servers of one entry. It is worked out at each poll, since a switchover changes it.

use lagline_core::{ErrorClass, PollFailure, Side};

use super::Head;
use super::channel::Channel;
use super::gtid::GtidSet;
use super::skips::SkipTraces;
use crate::polling::PollError;

/// The place of the server that the config calls the source.
const SOURCE: usize = 0;

pub struct Member {
    pub address: String,
    /// As in [`Head::server`], from the last poll that it answered.
    pub server: Option<String>,
    pub found: Result<Found, PollFailure>,
}

pub struct Found {
    pub head: Head,
    pub channels: Vec<Channel>,
    pub skips: SkipTraces,
}

/// The source, and then each replica.
pub struct Topology(pub Vec<Member>);

/// What one poll shows of one replica's pipeline.
pub struct Sighting {
    pub address: String,
    /// It is the former source, which has traded places with the replica that the config names.
    pub is_stand_in: bool,
    pub role: Role,
    /// What it is measured against.
    pub head: Result<Head, PollFailure>,
    /// That head is a replica's, which may itself be behind.
    pub is_relayed: bool,
    pub skips: SkipTraces,
    /// What was first written on the replica. `None` in a ring, where that is meant.
    pub own_writes: Option<GtidSet>,
}

#[derive(Debug, Default)]
pub enum Role {
    Following(Box<Channel>),
    /// It has not been told to follow anybody.
    #[default]
    Detached,
    Promoted,
    Away(PollFailure),
}

impl Topology {
    /// `had_stand_in` says that the former source was this pipeline's replica at the poll before.
    pub fn sighting(&self, replica: usize, had_stand_in: bool) -> Sighting {
        let is_stand_in = self.has_traded_places(replica) || had_stand_in && !self.is_following(replica);
        let watched = if is_stand_in { SOURCE } else { replica };
        let role = match (&self.0[watched].found, self.channel(watched)) {
            (Err(failure), _) => Role::Away(failure.clone()),
            _ if !is_stand_in && self.is_promoted(replica) => Role::Promoted,
            (_, Some(channel)) => Role::Following(channel.clone().into()),
            (_, None) => Role::Detached,
        };
        let presumed = if is_stand_in { replica } else { self.primary() };
        let direct = self.direct_source(watched, presumed);
        let root = direct.map(|direct| self.root(direct, watched));
        // A GTID is the same on each server, and a position is not.
        let has_gtids = self.channel(watched).is_none_or(|channel| channel.gtids.is_some());
        let reference = if has_gtids { root } else { direct };
        let address = self.0[watched].address.clone();
        let head = match reference {
            Some(member) => self.0[member].found.as_ref().map(|found| found.head.clone()).map_err(Clone::clone),
            None => Err(unlisted().into_failure(Side::Source, &address)),
        };
        let skips = self.0[watched].found.as_ref().map(|found| found.skips.clone()).unwrap_or_default();
        let is_in_ring = root.is_some_and(|root| self.upstream(root).is_some());
        let own_writes = self.head(watched).filter(|_| !is_in_ring).map(|own| own.by_writer.written_by(&own.server));
        Sighting { address, is_stand_in, role, head, is_relayed: reference != root, skips, own_writes }
    }

    fn head(&self, member: usize) -> Option<&Head> {
        self.0[member].found.as_ref().ok().map(|found| &found.head)
    }

    /// Of a replica with several sources, the channel that concerns this entry.
    fn channel(&self, member: usize) -> Option<&Channel> {
        let channels = &self.0[member].found.as_ref().ok()?.channels;
        channels.iter().min_by_key(|it| (self.named_by(it).is_none(), it.source.is_some(), !it.is_following()))
    }

    /// Where the source's name has moved to a promoted replica, two members are one server, and that one is meant.
    fn named_by(&self, channel: &Channel) -> Option<usize> {
        self.0.iter().rposition(|member| member.server.is_some() && member.server == channel.source)
    }

    fn is_following(&self, member: usize) -> bool {
        self.channel(member).is_some_and(Channel::is_following)
    }

    fn upstream(&self, member: usize) -> Option<usize> {
        self.named_by(self.channel(member)?)
    }

    /// `None` if it follows a server that is not listed.
    fn direct_source(&self, member: usize, presumed: usize) -> Option<usize> {
        match self.channel(member).filter(|channel| channel.source.is_some()) {
            Some(channel) => self.named_by(channel).or_else(|| self.0.iter().position(|it| it.server.is_none())),
            None => Some(presumed),
        }
    }

    /// The furthest server above `from` that answers. Sources can follow each other in a ring.
    fn root(&self, from: usize, follower: usize) -> usize {
        let is_above = |next: &usize| *next != follower && self.head(*next).is_some();
        let up = |member: &usize| self.upstream(*member).filter(is_above).filter(|_| !self.is_promoted(*member));
        std::iter::successors(Some(from), up).take(self.0.len()).last().unwrap_or(from)
    }

    fn primary(&self) -> usize {
        (1..self.0.len()).find(|replica| self.is_promoted(*replica)).unwrap_or(SOURCE)
    }

    fn has_traded_places(&self, replica: usize) -> bool {
        let has_yet_to_connect = self.channel(SOURCE).is_some_and(|channel| channel.source.is_none());
        let is_free = self.channel(replica).is_none() && self.head(replica).is_some_and(|head| !head.is_read_only);
        let is_followed = self.upstream(SOURCE) == Some(replica) && self.0[SOURCE].server != self.0[replica].server;
        // Of two that follow each other, the one that takes writes is the source, even while its own channel is down.
        let has_stepped_down = self.channel(replica).is_none() || self.head(SOURCE).is_some_and(|it| it.is_read_only);
        let has_left = self.head(replica).is_some() && !self.is_following(replica) && has_stepped_down;
        has_left && is_followed || has_yet_to_connect && is_free
    }

    /// A replica that has only been stopped or reset, beside a source that still takes writes, is not.
    fn is_promoted(&self, replica: usize) -> bool {
        let Some(head) = self.head(replica).filter(|_| replica != SOURCE) else { return false };
        let is_vacant = match &self.0[SOURCE].found {
            Ok(Found { head: source, .. }) => {
                let has_all = source.executed.count_shared_with(&head.executed) == source.executed.count();
                source.is_read_only && !self.is_following(SOURCE) && has_all
            }
            Err(failure) => failure.is_outage(),
        };
        let is_followed = (0..self.0.len()).any(|other| self.upstream(other) == Some(replica));
        let has_left = self.channel(replica).is_none_or(|channel| !channel.is_following() && is_followed);
        self.head(SOURCE).is_some_and(|source| source.server == head.server && !self.is_following(replica))
            || self.has_traded_places(replica)
            || is_vacant && has_left && !head.is_read_only
    }
}

fn unlisted() -> PollError {
    let message = "the server that it follows is not in this entry of inputs.mysql";
    PollError::new(ErrorClass::Config, message).with_code("source_unlisted")
}
