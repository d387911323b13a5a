//! A model of a Kafka cluster, which speaks as much of the protocol as lagline does. It shares no code with lagline's
//! client, so that a fault in one is not hidden by the other.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};

use bytes::{Buf, BufMut};

use super::eventually;
use super::kafka_log::{Log, now_ms};
use super::kafka_sasl::Gate;

pub const FETCH: i16 = 1;
pub const LIST_OFFSETS: i16 = 2;
pub const METADATA: i16 = 3;
pub const OFFSET_FETCH: i16 = 9;
pub const FIND_COORDINATOR: i16 = 10;
pub const DESCRIBE_GROUPS: i16 = 15;
pub const LIST_GROUPS: i16 = 16;
pub const SASL_HANDSHAKE: i16 = 17;
pub const API_VERSIONS: i16 = 18;
pub const DESCRIBE_CONFIGS: i16 = 32;
pub const SASL_AUTHENTICATE: i16 = 36;

/// Each includes those before it.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub enum Rights {
    None,
    DescribeGroups,
    DescribeTopics,
    #[default]
    Read,
}

/// It is given a request's key and body, and may change the body of the reply.
pub type Tamper = Box<dyn FnMut(i16, &[u8], &mut Vec<u8>) + Send>;

#[derive(Default)]
pub struct Cluster {
    pub topics: BTreeMap<String, Vec<Log>>,
    /// Offsets by group, topic and partition.
    pub groups: BTreeMap<String, BTreeMap<String, BTreeMap<i32, i64>>>,
    /// The topics of which the one member of a group has the first partition.
    pub assigned: BTreeMap<String, Vec<String>>,
    pub rights: Rights,
    /// Topics that may not be described, whatever the other rights are.
    pub hidden: Vec<String>,
    pub retention_ms: Option<i64>,
    pub tls: Option<Arc<rustls::ServerConfig>>,
    /// The SASL mechanism that it asks for.
    pub mechanism: Option<&'static str>,
    /// Brokers that hang up on every request.
    pub down: Vec<usize>,
    /// The newest version that it offers of a request, by key, where that is not 12.
    pub newest: BTreeMap<i16, i16>,
    /// All records are in remote storage, from which it serves only the first partition of each fetch.
    pub is_tiered: bool,
    pub tamper: Option<Tamper>,
    /// How many requests have come, by key.
    pub requests: BTreeMap<i16, usize>,
    ports: Vec<u16>,
}

/// Broker 0 coordinates all groups, and the partitions are dealt out in turn.
pub struct Brokers(Arc<Mutex<Cluster>>);

impl Brokers {
    pub fn start(count: usize) -> Brokers {
        let brokers = Brokers(Arc::default());
        for id in 0..count {
            let (listener, cluster) = (TcpListener::bind("127.0.0.1:0").unwrap(), brokers.0.clone());
            brokers.lock().ports.push(listener.local_addr().unwrap().port());
            std::thread::spawn(move || {
                for socket in listener.incoming().flatten() {
                    let cluster = cluster.clone();
                    std::thread::spawn(move || accept(socket, id, &cluster));
                }
            });
        }
        brokers
    }

    pub fn lock(&self) -> MutexGuard<'_, Cluster> {
        self.0.lock().unwrap()
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.lock().ports[0])
    }

    pub fn requests(&self, key: i16) -> usize {
        self.lock().requests.get(&key).copied().unwrap_or(0)
    }

    /// Waits until a whole poll has been made. Each asks every broker for its groups once.
    pub fn await_poll(&self) {
        let count = self.lock().ports.len();
        let wanted = self.requests(LIST_GROUPS) + 2 * count;
        eventually(true, || self.requests(LIST_GROUPS) >= wanted);
    }

    /// Acts on the group and the topic called `name`, in steps with commas between them. Besides those of
    /// [`Log::step`], there are `partition INDEX`, for the steps that follow, and `at OFFSET`, which commits.
    pub fn run(&self, name: &str, steps: &str) {
        let (mut cluster, mut index, now) = (self.lock(), 0, now_ms());
        for step in steps.split(',') {
            let (verb, numbers) = step.trim().split_once(' ').unwrap_or((step.trim(), ""));
            let numbers: Vec<i64> = numbers.split_whitespace().map(|number| number.parse().unwrap()).collect();
            if verb == "partition" {
                index = numbers[0] as usize;
            }
            let logs = cluster.topics.entry(name.to_owned()).or_default();
            logs.resize_with(logs.len().max(index + 1), Log::default);
            match verb {
                "partition" => {}
                "at" => {
                    let group = cluster.groups.entry(name.to_owned()).or_default();
                    group.entry(name.to_owned()).or_default().insert(index as i32, numbers[0]);
                }
                _ => logs[index].step(verb, &numbers, now),
            }
        }
    }
}

fn accept(socket: TcpStream, id: usize, cluster: &Mutex<Cluster>) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let tls = cluster.lock().unwrap().tls.clone();
    match tls {
        Some(tls) => serve(rustls::StreamOwned::new(rustls::ServerConnection::new(tls).unwrap(), socket), id, cluster),
        None => serve(socket, id, cluster),
    }
}

fn serve(mut socket: impl Read + Write, id: usize, cluster: &Mutex<Cluster>) -> io::Result<()> {
    let mut gate = Gate::new(cluster.lock().unwrap().mechanism);
    loop {
        let mut length = [0; 4];
        socket.read_exact(&mut length)?;
        // That is the start of a TLS handshake.
        if length[0] != 0 {
            return Ok(());
        }
        let mut frame = vec![0; u32::from_be_bytes(length) as usize];
        socket.read_exact(&mut frame)?;
        let mut body = &frame[..];
        let (key, version, correlation, _client) = (body.get_i16(), body.get_i16(), body.get_i32(), string(&mut body));
        let mut cluster = cluster.lock().unwrap();
        *cluster.requests.entry(key).or_default() += 1;
        let mut reply = match key {
            _ if cluster.down.contains(&id) => return Ok(()),
            _ if version > cluster.newest_of(key) => return Ok(()),
            SASL_HANDSHAKE => gate.handshake(&string(&mut &*body)),
            SASL_AUTHENTICATE => gate.authenticate(str::from_utf8(&body[4..]).unwrap()),
            _ if key != API_VERSIONS && !gate.is_open => return Ok(()),
            _ => cluster.answer(id, key, version, body),
        };
        cluster.tamper.iter_mut().for_each(|tamper| tamper(key, body, &mut reply));
        drop(cluster);
        socket.write_all(&Reply::default().i32(reply.len() as i32 + 4).i32(correlation).raw(&reply).0)?;
    }
}

impl Cluster {
    fn newest_of(&self, key: i16) -> i16 {
        self.newest.get(&key).copied().unwrap_or(12)
    }

    fn answer(&self, id: usize, key: i16, version: i16, mut request: &[u8]) -> Vec<u8> {
        let mut out = Reply::default();
        match key {
            API_VERSIONS => out.i16(0).array(0..69, |out, key| out.i16(key).i16(0).i16(self.newest_of(key))),
            METADATA => self.metadata(version, &mut request, &mut out),
            LIST_GROUPS => self.list_groups(id, version, &mut out),
            DESCRIBE_GROUPS => self.describe_group(&string(&mut &request[4..]), &mut out),
            FIND_COORDINATOR => self.coordinator(version, &mut out),
            OFFSET_FETCH => self.offsets(version, &string(&mut request), &mut out),
            LIST_OFFSETS => self.list_offsets(id, version, &mut request, &mut out),
            FETCH => self.fetch(id, version, &mut request, &mut out),
            DESCRIBE_CONFIGS => out.i32(0).array(self.topics.keys(), |out, topic| {
                let retention = self.retention_ms.unwrap_or(-1).to_string();
                let settings = [("cleanup.policy", "delete"), ("retention.ms", &retention)];
                out.i16(0).i16(-1).raw(&[2]).string(topic);
                out.array(settings, |out, (key, value)| out.string(key).string(value).raw(&[0, 5, 0]).i32(0))
            }),
            _ => panic!("request {key} may join a group or write"),
        };
        out.0
    }

    fn metadata<'r>(&self, version: i16, request: &mut &[u8], out: &'r mut Reply) -> &'r mut Reply {
        let topics: Vec<String> = (0..request.get_i32()).map(|_| string(request)).collect();
        assert_eq!(request.get_u8(), 0, "it may create topics");
        out.i32(0).array(self.ports.iter().enumerate(), |out, (id, port)| {
            out.i32(id as i32).string("127.0.0.1").i32((*port).into()).i16(-1)
        });
        out.string("model").i32(0).array(topics, |out, topic| {
            let is_hidden = self.hidden.contains(&topic);
            let count = self.topics.get(&topic).filter(|_| !is_hidden).map_or(0, Vec::len);
            let absence = if is_hidden { 29 } else { 3 };
            out.i16(if count == 0 { absence } else { 0 }).string(&topic).raw(&[0]);
            out.array(0..count, |out, index| {
                let leader = (index % self.ports.len()) as i32;
                out.i16(0).i32(index as i32).i32(leader).zeros_if(version >= 7, 4);
                out.i32(1).i32(leader).i32(1).i32(leader).zeros_if(version >= 5, 4)
            });
            out.zeros_if(version >= 8, 4)
        });
        out.zeros_if(version >= 8, 4)
    }

    fn coordinator<'r>(&self, version: i16, out: &'r mut Reply) -> &'r mut Reply {
        out.zeros_if(version >= 1, 4).i16(if self.rights == Rights::None { 30 } else { 0 }).zeros_if(version >= 1, 2);
        match self.rights {
            Rights::None => out.i32(-1).string("").i32(-1),
            _ => out.i32(0).string("127.0.0.1").i32(self.ports[0].into()),
        }
    }

    fn list_groups<'r>(&self, id: usize, version: i16, out: &'r mut Reply) -> &'r mut Reply {
        let names: Vec<&String> = self.groups.keys().filter(|_| id == 0 && self.rights > Rights::None).collect();
        if version < 3 {
            return out.zeros_if(version >= 1, 4).i16(0).array(names, |out, name| out.string(name).string("consumer"));
        }
        out.raw(&[0]).i32(0).i16(0).compact_length(names.len());
        for name in names {
            let state = (version >= 4).then_some(if name.starts_with("empty") { "Empty" } else { "Stable" });
            for text in [name.as_str(), "consumer"].into_iter().chain(state) {
                out.compact_length(text.len()).raw(text.as_bytes());
            }
            out.raw(&[0]);
        }
        out.raw(&[0])
    }

    fn describe_group<'r>(&self, group: &str, out: &'r mut Reply) -> &'r mut Reply {
        let mut given = Reply::default();
        let topics = self.assigned.get(group).cloned().unwrap_or_default();
        given.i16(3).array(topics, |out, topic| out.string(&topic).i32(1).i32(0)).i32(-1);
        out.i32(0).i32(1).i16(0).string(group).string("Stable").string("consumer").string("range");
        out.i32(1).string("member").i16(-1).string("client").string("host").i32(0);
        out.i32(given.0.len() as i32).raw(&given.0).i32(0)
    }

    fn offsets<'r>(&self, version: i16, group: &str, out: &'r mut Reply) -> &'r mut Reply {
        let topics = self.groups.get(group).filter(|_| self.rights >= Rights::DescribeTopics);
        let topics: Vec<_> = topics.into_iter().flatten().filter(|(topic, _)| !self.hidden.contains(topic)).collect();
        out.zeros_if(version >= 3, 4).array(topics, |out, (topic, offsets)| {
            out.string(topic).array(offsets, |out, (index, offset)| {
                out.i32(*index).i64(*offset).zeros_if(version >= 5, 4).i16(0).i16(0)
            })
        });
        out.i16(if self.rights == Rights::None { 30 } else { 0 })
    }

    fn list_offsets<'r>(&self, id: usize, version: i16, request: &mut &[u8], out: &'r mut Reply) -> &'r mut Reply {
        let (_replica, is_stable_only) = (request.get_i32(), request.get_u8() == 1);
        self.by_partition(id, request, out.i32(0), |request, log, out| {
            let (_epoch, time) = ((version >= 4).then(|| request.get_i32()), request.get_i64());
            let (stamp, offset) = log.find(time, if is_stable_only { log.stable_end() } else { log.end });
            out.i16(0).i64(stamp).i64(offset).zeros_if(version >= 4, 4);
        })
    }

    fn fetch<'r>(&self, id: usize, version: i16, request: &mut &[u8], out: &'r mut Reply) -> &'r mut Reply {
        request.advance(16);
        assert_eq!(request.get_u8(), 1, "the isolation");
        assert!(version < 7 || (request.get_i32(), request.get_i32()) == (0, -1), "it opens a session");
        let mut is_first = true;
        self.by_partition(id, request, out.i32(0).zeros_if(version >= 7, 6), |request, log, out| {
            let (_epoch, from) = ((version >= 9).then(|| request.get_i32()), request.get_i64());
            let (_start, limit) = ((version >= 5).then(|| request.get_i64()), request.get_i32() as usize);
            let error = if self.rights < Rights::Read { 29 } else { (!(log.start..=log.end).contains(&from)).into() };
            let is_served = error == 0 && (is_first || !self.is_tiered);
            let batches = if is_served { log.read(from, limit, is_first) } else { Vec::new() };
            is_first &= batches.is_empty();
            out.i16(error).i64(log.end).i64(log.stable_end()).zeros_if(version >= 5, 8);
            out.array(log.aborted_from(from), |out, (producer, first)| out.i64(producer).i64(first));
            out.zeros_if(version >= 11, 4).i32(batches.len() as i32).raw(&batches);
        })
    }

    fn by_partition<'r>(
        &self,
        id: usize,
        request: &mut &[u8],
        out: &'r mut Reply,
        mut answer: impl FnMut(&mut &[u8], &Log, &mut Reply),
    ) -> &'r mut Reply {
        out.array(0..request.get_i32(), |out, _| {
            let topic = string(request);
            out.string(&topic).array(0..request.get_i32(), |out, _| {
                let index = request.get_i32();
                assert_eq!(index as usize % self.ports.len(), id, "another broker leads it");
                answer(request, &self.topics[&topic][index as usize], out.i32(index));
                out
            })
        })
    }
}

pub fn string(bytes: &mut &[u8]) -> String {
    let length = bytes.get_i16() as usize;
    super::text(bytes.split_off(..length).unwrap())
}

#[derive(Default)]
pub struct Reply(pub Vec<u8>);

impl Reply {
    pub fn raw(&mut self, bytes: &[u8]) -> &mut Reply {
        self.0.put_slice(bytes);
        self
    }

    pub fn i16(&mut self, number: i16) -> &mut Reply {
        self.raw(&number.to_be_bytes())
    }

    pub fn i32(&mut self, number: i32) -> &mut Reply {
        self.raw(&number.to_be_bytes())
    }

    pub fn i64(&mut self, number: i64) -> &mut Reply {
        self.raw(&number.to_be_bytes())
    }

    pub fn string(&mut self, text: &str) -> &mut Reply {
        self.i16(text.len() as i16).raw(text.as_bytes())
    }

    /// Fields that only some versions have, and that lagline has no use for.
    fn zeros_if(&mut self, is_there: bool, bytes: usize) -> &mut Reply {
        self.raw(&vec![0; if is_there { bytes } else { 0 }])
    }

    fn compact_length(&mut self, length: usize) -> &mut Reply {
        prost::encode_length_delimiter(length + 1, &mut self.0).unwrap();
        self
    }

    fn array<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        item: impl FnMut(&mut Reply, T) -> &mut Reply,
    ) -> &mut Reply {
        let items: Vec<T> = items.into_iter().collect();
        let count = items.len() as i32;
        items.into_iter().fold(self.i32(count), item)
    }
}
