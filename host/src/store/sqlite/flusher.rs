//! Sends the write-ahead log to the disk in the background. A checkpoint must wait for the whole log
//! to be there, and would otherwise hold up every write for a tenth of a second.

use std::fs::File;
use std::path::Path;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread;

/// Well under the commits between two checkpoints, so that little is left for one to wait for.
const COMMITS_PER_FLUSH: u32 = 32;

pub struct Flusher {
    wake: SyncSender<()>,
    commits: u32,
}

impl Flusher {
    /// Its thread ends when it is dropped.
    pub fn start(database: &Path) -> std::io::Result<Self> {
        let log = database.canonicalize()?.with_extension("db-wal");
        let (wake, woken) = sync_channel(1);
        thread::Builder::new().name("skep-flusher".into()).spawn(move || {
            for () in woken {
                // SQLite syncs the log itself when it matters, and reports any failure then.
                let _ = File::open(&log).and_then(|log| log.sync_data());
            }
        })?;
        Ok(Self { wake, commits: 0 })
    }

    pub fn note_commit(&mut self) {
        self.commits = (self.commits + 1) % COMMITS_PER_FLUSH;
        if self.commits == 0 {
            // A full channel means that a flush is due already.
            let _ = self.wake.try_send(());
        }
    }
}
