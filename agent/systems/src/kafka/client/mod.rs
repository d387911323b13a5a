//! Sends each request to the broker that can answer it. One that fails holds up none of the others.

mod connection;
mod sasl;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use lagline_core::ErrorClass;

use self::connection::{BrokerConnection, Dialer};
use super::config::KafkaInput;
use super::wire::{Answer, ClusterMetadata, KafkaError, Message, PartitionId, Topology};
use crate::polling::PollError;

const MAX_BROKERS: usize = 500;
/// So many small requests fit in a socket's buffer, so sending them cannot wait for their replies to be read.
const PIPELINED: usize = 64;

pub type BrokerAddress = Arc<str>;

pub struct KafkaClient {
    dialer: Dialer,
    timeout: Duration,
    seeds: Vec<BrokerAddress>,
    brokers: BTreeMap<BrokerAddress, Broker>,
    topology: Topology,
}

#[derive(Default)]
struct Broker {
    connection: Option<BrokerConnection>,
    /// It is not asked again in the same poll.
    failure: Option<PollError>,
}

impl KafkaClient {
    pub fn new(input: &KafkaInput) -> anyhow::Result<KafkaClient> {
        Ok(KafkaClient {
            dialer: Dialer::new(input)?,
            timeout: input.timeout.get(),
            seeds: input.brokers.iter().map(|broker| broker.0.0.as_str().into()).collect(),
            brokers: BTreeMap::new(),
            topology: Topology { brokers: BTreeMap::new(), topics: BTreeMap::new() },
        })
    }

    /// Learns which brokers there are. All that are known are asked, so that those that are frozen cost one timeout.
    pub async fn start_poll(&mut self) -> Result<(), PollError> {
        self.brokers.values_mut().for_each(|broker| broker.failure = None);
        let mut outcome = Err(no_broker());
        for addresses in [self.broker_addresses(), self.seeds.clone()] {
            let requests =
                addresses.into_iter().map(|address| (address, vec![ClusterMetadata { topics: Some(Vec::new()) }]));
            let replies = self.ask_each(requests.collect()).await.into_iter().flat_map(|(_, _, replies)| replies);
            outcome = replies.min_by_key(Result::is_err).unwrap_or(outcome);
            if outcome.is_ok() {
                break;
            }
        }
        self.learn(outcome?)
    }

    /// `None` asks for all topics.
    pub async fn find_leaders(&mut self, topics: Option<Vec<Arc<str>>>) -> Result<(), PollError> {
        let topology = self.ask_any(vec![ClusterMetadata { topics }]).await?.pop().ok_or_else(no_broker)?;
        self.learn(topology)
    }

    fn learn(&mut self, topology: Topology) -> Result<(), PollError> {
        if !(1..=MAX_BROKERS).contains(&topology.brokers.len()) {
            return Err(PollError::new(ErrorClass::Config, format!("it lists no brokers, or over {MAX_BROKERS}")));
        }
        self.brokers
            .retain(|address, _| self.seeds.contains(address) || topology.brokers.values().any(|it| it == address));
        self.topology = topology;
        Ok(())
    }

    pub fn broker_addresses(&self) -> Vec<BrokerAddress> {
        self.topology.brokers.values().cloned().collect()
    }

    /// Those that were last asked for, each with its partitions.
    pub fn topics(&self) -> impl Iterator<Item = (&Arc<str>, Answer<impl Iterator<Item = PartitionId>>)> {
        self.topology.topics.iter().map(|(topic, leaders)| {
            let partitions = leaders
                .as_ref()
                .map(|leaders| leaders.keys().map(|&index| PartitionId { topic: topic.clone(), index }));
            (topic, partitions.map_err(|error| *error))
        })
    }

    pub fn leader(&self, partition: &PartitionId) -> Answer<&BrokerAddress> {
        let leaders = self.topology.topics.get(&partition.topic).ok_or(KafkaError::UNKNOWN_TOPIC)?;
        let leader =
            leaders.as_ref().map_err(|error| *error)?.get(&partition.index).ok_or(KafkaError::UNKNOWN_TOPIC)?;
        self.topology.brokers.get(leader).ok_or(KafkaError::LEADER_NOT_AVAILABLE)
    }

    /// Whether all brokers that have been reached do.
    pub fn supports<M: Message>(&self) -> bool {
        self.brokers.values().flat_map(|broker| &broker.connection).all(|it| it.version_of::<M>().is_some())
    }

    /// Asks a broker that has answered in this poll.
    pub async fn ask_any<M: Message>(&mut self, mut messages: Vec<M>) -> Result<Vec<M::Reply>, PollError> {
        let mut failure = no_broker();
        let connected = self.brokers.iter().filter(|(_, broker)| broker.connection.is_some());
        for address in connected.map(|(address, _)| address.clone()).collect::<Vec<_>>() {
            let Some((_, asked, replies)) = self.ask_each([(address, messages)].into()).await.pop() else { break };
            match replies.into_iter().collect() {
                Ok(replies) => return Ok(replies),
                Err(error) => (messages, failure) = (asked, error),
            }
        }
        Err(failure)
    }

    /// Asks brokers side by side. Returns each one's address and requests, with an outcome for each request.
    pub async fn ask_each<M: Message>(&mut self, mut requests: BTreeMap<BrokerAddress, Vec<M>>) -> Vec<Exchange<M>> {
        for address in requests.keys() {
            self.brokers.entry(address.clone()).or_default();
        }
        let (dialer, timeout) = (&self.dialer, self.timeout);
        let asking = self.brokers.iter_mut().filter_map(|(address, broker)| {
            let messages = requests.remove(address)?;
            Some(async move {
                let mut replies = Vec::new();
                for part in messages.chunks(PIPELINED) {
                    match broker.ask(address, part, dialer, timeout).await {
                        Ok(answered) => replies.extend(answered.into_iter().map(Ok)),
                        Err(error) => replies.extend(part.iter().map(|_| Err(error.clone()))),
                    }
                }
                (address.clone(), messages, replies)
            })
        });
        join_all(asking.collect::<Vec<_>>()).await
    }

    /// Asks each partition's leader about it, in one request that `message` makes. A partition that a reply leaves out
    /// is left out of the result.
    pub async fn ask_leaders<Q, A, M: Message<Reply = Vec<(PartitionId, Answer<A>)>>>(
        &mut self,
        questions: BTreeMap<PartitionId, Q>,
        message: impl Fn(Vec<(PartitionId, Q)>) -> M,
    ) -> BTreeMap<PartitionId, Result<A, Unanswered>> {
        let mut answers = BTreeMap::new();
        let mut by_leader: BTreeMap<BrokerAddress, Vec<(PartitionId, Q)>> = BTreeMap::new();
        for (partition, question) in questions {
            match self.leader(&partition) {
                Ok(leader) => by_leader.entry(leader.clone()).or_default().push((partition, question)),
                Err(error) => drop(answers.insert(partition, Err(Unanswered::Kafka(error)))),
            }
        }
        let asked: BTreeMap<BrokerAddress, Vec<PartitionId>> = by_leader
            .iter()
            .map(|(leader, each)| (leader.clone(), each.iter().map(|(id, _)| id.clone()).collect()))
            .collect();
        let requests = by_leader.into_iter().map(|(leader, each)| (leader, vec![message(each)]));
        for (leader, _, mut replies) in self.ask_each(requests.collect()).await {
            let asked = asked.get(&leader).map_or(&[][..], Vec::as_slice);
            match replies.pop() {
                Some(Ok(reply)) => answers.extend(reply.into_iter().filter_map(|(partition, answer)| {
                    Some((asked[asked.binary_search(&partition).ok()?].clone(), answer.map_err(Unanswered::Kafka)))
                })),
                Some(Err(error)) => {
                    let error = Arc::new(error);
                    answers.extend(asked.iter().map(|id| (id.clone(), Err(Unanswered::Broker(error.clone())))));
                }
                None => {}
            }
        }
        answers
    }
}

pub type Exchange<M> = (BrokerAddress, Vec<M>, Vec<Result<<M as Message>::Reply, PollError>>);

/// Why a question about a group or a partition has no answer.
#[derive(Clone, Debug)]
pub enum Unanswered {
    Kafka(KafkaError),
    Broker(Arc<PollError>),
}

impl Unanswered {
    pub fn is(&self, error: KafkaError) -> bool {
        matches!(self, Unanswered::Kafka(own) if *own == error)
    }

    /// Another broker may have taken over.
    pub fn may_pass(&self) -> bool {
        ![KafkaError::GROUP_DENIED, KafkaError::TOPIC_DENIED].into_iter().any(|error| self.is(error))
    }

    /// `subject` is the group or the partition.
    pub fn explain(&self, subject: &str) -> PollError {
        let error = match self {
            Unanswered::Broker(error) => return PollError::clone(error),
            Unanswered::Kafka(error) => *error,
        };
        let (class, message) = match error {
            KafkaError::GROUP_DENIED | KafkaError::TOPIC_DENIED => {
                (ErrorClass::Denied, format!("lagline lacks the Describe right on {subject}"))
            }
            KafkaError::UNKNOWN_TOPIC => (ErrorClass::Missing, format!("{subject} does not exist")),
            KafkaError::LEADER_NOT_AVAILABLE => (ErrorClass::Unreachable, format!("{subject} has no leader")),
            KafkaError(code) => (ErrorClass::Unknown, format!("Kafka answered with error {code} for {subject}")),
        };
        PollError::new(class, message).with_code(format!("kafka_{}", error.0))
    }
}

impl From<PollError> for Unanswered {
    fn from(error: PollError) -> Unanswered {
        Unanswered::Broker(Arc::new(error))
    }
}

impl Broker {
    async fn ask<M: Message>(
        &mut self,
        address: &str,
        messages: &[M],
        dialer: &Dialer,
        timeout: Duration,
    ) -> Result<Vec<M::Reply>, PollError> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        let late = |_| Err(PollError::new(ErrorClass::Timeout, "did not answer in time"));
        let outcome =
            tokio::time::timeout(timeout, self.exchange(address, messages, dialer)).await.unwrap_or_else(late);
        outcome.map_err(|error| {
            let message = format!("broker {} {error}", lagline_core::shortened(address));
            self.failure.insert(PollError { message, ..error }).clone()
        })
    }

    /// The connection is kept only if all goes well, since it may otherwise be in the middle of a frame.
    async fn exchange<M: Message>(
        &mut self,
        address: &str,
        messages: &[M],
        dialer: &Dialer,
    ) -> Result<Vec<M::Reply>, PollError> {
        // A broker closes a connection that has been idle, or whose session has expired.
        if let Some(mut connection) = self.connection.take()
            && let Ok(replies) = connection.exchange(messages).await
        {
            self.connection = Some(connection);
            return Ok(replies);
        }
        let mut connection = dialer.dial(address).await?;
        let replies = connection.exchange(messages).await?;
        self.connection = Some(connection);
        Ok(replies)
    }
}

fn no_broker() -> PollError {
    PollError::new(ErrorClass::Unreachable, "no broker answers")
}
