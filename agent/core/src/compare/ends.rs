//! What a pass needs of the world. Tables go by their place in the pass. Each error is a reason that may be shown.

use std::time::Duration;

use super::bookmark::Bookmark;
use super::layout::{End, Layout};
use super::row::{Key, Row};
use super::suspect::Fault;
use super::view::Comparison;
use crate::types::time::Time;

pub trait Ends: Send {
    /// A position of the source.
    type Fence: Send + Sync;

    fn now(&self) -> Time;

    fn rest(&mut self, time: Duration) -> impl Future<Output = ()> + Send;

    fn open(&mut self, table: usize) -> impl Future<Output = Result<Layout, String>> + Send;

    /// Fails if the table is no longer as it was opened.
    fn check_layout(&mut self, table: usize) -> impl Future<Output = Result<(), String>> + Send;

    /// In one statement.
    fn read(
        &mut self,
        table: usize,
        end: End,
        rows: Selection<'_>,
        wanted: Wanted,
    ) -> impl Future<Output = Result<Page, String>> + Send;

    /// A position that is later than all that has been read.
    fn take_fence(&mut self) -> impl Future<Output = Result<Self::Fence, String>> + Send;

    /// One for each of these tables.
    fn passages(
        &mut self,
        tables: &[usize],
        fence: &Self::Fence,
    ) -> impl Future<Output = Result<Vec<Passage>, String>> + Send;

    /// Whether nothing at all is known to have been written since that fence was taken.
    fn is_source_still(&mut self, since: &Self::Fence) -> impl Future<Output = bool> + Send;

    /// Fences take as long as a job's runs, so it pays to wait for as few as possible.
    fn has_slow_fences(&self) -> bool;

    fn tell(&mut self, table: usize, news: News<'_>);
}

#[derive(Clone, Copy)]
pub enum Selection<'a> {
    /// The first so many, in that end's own order.
    Range {
        after: Option<&'a Key>,
        through: Option<&'a Key>,
        limit: usize,
    },
    Keys(&'a [&'a Key]),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wanted {
    Keys,
    Rows,
    /// A digest of each column too.
    Columns,
}

pub struct Page {
    pub rows: Vec<Row>,
    /// How long the server was at it.
    pub took: Duration,
}

/// Whether the destination has all that the source had written to one table at a fence.
#[derive(Clone, Debug, PartialEq)]
pub enum Passage {
    /// The number changes when a load begins that may leave the table half written for a while.
    Passed(u64),
    Awaited {
        why: String,
        patience: Duration,
    },
    /// No fence travels in order with its rows, for this reason.
    Unfenced(String),
}

pub enum News<'a> {
    /// How far it has come. With a bookmark, nothing before that is undecided.
    Progress {
        comparison: Comparison,
        rows: u64,
        bookmark: Option<Bookmark>,
    },
    /// Nothing is read meanwhile, and the pass holds only so many bytes.
    Waiting {
        comparison: Comparison,
        why: &'a str,
        bytes: usize,
    },
    Fault(Fault<'a>),
    Ended(Comparison),
}
