//! Reads all the servers of one entry, side by side.

use std::time::Duration;

use futures_util::future::join_all;
use lagline_core::Side;

use super::channel::read_channels;
use super::head::{Head, HeadReader};
use super::topology::{Found, Member, Topology};
use super::uri::MySqlUri;
use crate::polling::{failure_of, within};

pub struct ServerReader {
    address: String,
    reader: HeadReader,
    server: Option<String>,
}

impl ServerReader {
    pub fn new(uri: MySqlUri) -> ServerReader {
        ServerReader { address: uri.address().to_owned(), reader: HeadReader::new(uri), server: None }
    }

    async fn complete(&mut self, head: anyhow::Result<Head>) -> anyhow::Result<Found> {
        let head = head?;
        self.server = Some(head.server.clone());
        Ok(Found { head, channels: read_channels(&mut self.reader.session).await? })
    }
}

/// Also gives the error of the first server that could not be read.
pub async fn read_topology(servers: &mut [ServerReader], timeout: Duration) -> (Topology, anyhow::Result<()>) {
    // The heads come first, so that a source which answers slowly does not make its replicas seem behind.
    let heads = join_all(servers.iter_mut().map(|server| within(timeout, server.reader.read()))).await;
    let found = join_all(servers.iter_mut().zip(heads).map(|(it, head)| within(timeout, it.complete(head)))).await;
    let mut first_error = None;
    let member = |(reader, found): (&ServerReader, anyhow::Result<Found>)| {
        let found = found.map_err(|error| {
            let failure = failure_of(&error, Side::Source, &format!("mysql:{}", reader.address));
            first_error.get_or_insert(error.context(reader.address.clone()));
            failure
        });
        Member { address: reader.address.clone(), server: reader.server.clone(), found }
    };
    let topology = Topology(servers.iter().zip(found).map(member).collect());
    (topology, first_error.map_or(Ok(()), Err))
}
