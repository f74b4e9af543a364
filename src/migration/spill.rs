//! Sorts more entries than memory holds.

use std::io;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::JoinHandle;

use ext_sort::{ExternalSorter, ExternalSorterBuilder, LimitedBufferBuilder};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Entries have a fixed size of some tens of bytes.
const IN_MEMORY: usize = 1 << 20;
const HANDFUL: usize = 4096;

pub type Sorted<T> = Box<dyn Iterator<Item = io::Result<T>> + Send>;

/// Its methods block.
pub struct Sorter<T> {
    handful: Vec<T>,
    entries: SyncSender<Vec<T>>,
    thread: JoinHandle<io::Result<Sorted<T>>>,
}

impl<T: Ord + Serialize + DeserializeOwned + Send + 'static> Sorter<T> {
    pub fn new() -> Self {
        let (entries, received) = sync_channel::<Vec<T>>(4);
        let thread = std::thread::spawn(move || {
            let failed = |error: &dyn std::fmt::Display| io::Error::other(error.to_string());
            let sorter: ExternalSorter<T, io::Error> = ExternalSorterBuilder::new()
                .with_buffer(LimitedBufferBuilder::new(IN_MEMORY, false))
                .with_threads_number(2)
                .build()
                .map_err(|error| failed(&error))?;
            let sorted = sorter.sort(received.into_iter().flatten().map(Ok)).map_err(|error| failed(&error))?;
            Ok(Box::new(sorted.map(|entry| entry.map_err(io::Error::other))) as Sorted<T>)
        });
        Self { handful: Vec::new(), entries, thread }
    }

    pub fn push(&mut self, entry: T) {
        self.handful.push(entry);
        if self.handful.len() >= HANDFUL {
            // If the thread has failed, `finish` says why.
            self.entries.send(std::mem::take(&mut self.handful)).ok();
        }
    }

    pub fn finish(self) -> io::Result<Sorted<T>> {
        self.entries.send(self.handful).ok();
        drop(self.entries);
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_come_back_in_order() {
        let mut sorter = Sorter::new();
        (0..10_000u32).rev().for_each(|entry| sorter.push(entry));
        assert!(sorter.finish().unwrap().map(Result::unwrap).eq(0..10_000));
    }
}
