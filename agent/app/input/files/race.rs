//! Lets a test change a log's files between their listing and their opening.

use std::cell::RefCell;

thread_local!(static NEXT: RefCell<Option<Box<dyn FnOnce()>>> = const { RefCell::new(None) });

pub fn at_next_listing(change: Option<Box<dyn FnOnce()>>) {
    NEXT.set(change);
}

pub(super) fn run() {
    NEXT.take().into_iter().for_each(|change| change());
}
