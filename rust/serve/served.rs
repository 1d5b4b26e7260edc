//! The model that answers, and its replacement when its file changes.
//!
//! A request keeps the model that it began with, so a replacement drops none and mixes none.

use std::fs::Metadata;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, PoisonError, RwLock, Weak};
use std::time::{Duration, Instant, SystemTime};

use factorwood::internal::{ListKind, ListRequest};
use factorwood::{Control, Error, Model, Value};
use hyper::body::Bytes;

use crate::log;
use crate::traffic::Traffic;

/// How often the file is looked at. Unlike notifications, that works on every file system.
const POLL: Duration = Duration::from_millis(100);
/// When a file is tried again, if it could not be read or did not fit in memory.
const RETRY: Duration = Duration::from_secs(5);

/// One loaded model.
pub struct Served {
    pub model: Model,
    /// 1 for the first, and one more for each replacement.
    pub version: u64,
    pub loaded_at: SystemTime,
    /// The answer to `/model`.
    pub description: Bytes,
    pub traffic: Traffic,
}

/// Why a file was not taken up, and whether it is worth another try as it is.
struct Failure {
    message: String,
    may_pass: bool,
}

impl Served {
    fn load(path: &Path, version: u64) -> Result<Self, Failure> {
        let load = || {
            let model = Model::load(path)?;
            // A rating model builds its index for the first list, which no request should wait for.
            let first = ListRequest::new(ListKind::Users, &[Value::Missing], 1);
            let _ = model.lists(&first, &Control::default());
            let (description, traffic) =
                (model.describe().to_string().into(), Traffic::new(&model));
            Ok(Self { model, version, loaded_at: SystemTime::now(), description, traffic })
        };
        let named = |cause: &dyn std::fmt::Display| format!("{}: {cause}", path.display());
        match catch_unwind(AssertUnwindSafe(load)) {
            Ok(loaded) => loaded.map_err(|error| Failure {
                message: if let Error::Io { .. } = error {
                    error.to_string()
                } else {
                    named(&error)
                },
                may_pass: !matches!(error, Error::ModelFile { .. }),
            }),
            Err(_) => Err(Failure { message: named(&"a bug stopped it opening"), may_pass: false }),
        }
    }
}

/// What tells one state of a file from another; `None` while there is no file.
type Stamp = Option<(u64, Option<SystemTime>, [i64; 3])>;

fn stamp(path: &Path) -> Stamp {
    let found = path.metadata().ok()?;
    Some((found.len(), found.modified().ok(), identity(&found)))
}

/// The inode and its time of change, which differ even after a copy that keeps the file's time.
#[cfg(unix)]
fn identity(file: &Metadata) -> [i64; 3] {
    use std::os::unix::fs::MetadataExt;
    [file.ino() as i64, file.ctime(), file.ctime_nsec()]
}

#[cfg(not(unix))]
fn identity(_: &Metadata) -> [i64; 3] {
    [0; 3]
}

/// A model file, and the latest model that it held.
pub struct ModelFile {
    path: PathBuf,
    current: RwLock<Arc<Served>>,
    /// How many states of the file could not be loaded, and whether the present one is such.
    pub failures: AtomicU64,
    pub is_stale: AtomicBool,
}

impl ModelFile {
    /// Loads the model, and starts a thread that watches its file for as long as the result lives.
    pub fn open(path: &Path) -> Result<Arc<Self>, String> {
        let loaded = stamp(path);
        let served = Served::load(path, 1).map_err(|failure| failure.message)?;
        let (current, failures, is_stale) = (Arc::new(served).into(), 0.into(), false.into());
        let file = Arc::new(Self { path: path.into(), current, failures, is_stale });
        let watched = Arc::downgrade(&file);
        let watcher = std::thread::Builder::new().spawn(move || watch(&watched, loaded));
        watcher.map_err(|cause| format!("cannot start a thread: {cause}"))?;
        Ok(file)
    }

    pub fn current(&self) -> Arc<Served> {
        self.current.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn reload(&self) -> Result<(), Failure> {
        let new = Arc::new(Served::load(&self.path, self.current().version + 1)?);
        let mut current = self.current.write().unwrap_or_else(PoisonError::into_inner);
        let old = std::mem::replace(&mut *current, new);
        drop(current);
        self.is_stale.store(false, Relaxed);
        log(format_args!("loaded version {} of {}", old.version + 1, self.path.display()));
        // Freed here, the old model delays no request, and no more than two are ever in memory.
        while Arc::strong_count(&old) > 1 {
            std::thread::sleep(Duration::from_millis(5));
        }
        drop(old);
        release_free_memory();
        Ok(())
    }
}

/// Gives freed pages back to the system. glibc would keep those of several earlier models.
fn release_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[allow(unsafe_code)]
    // SAFETY: it takes no pointer, and may be called on any thread at any time.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Loads each new state of the file once it has lasted for two looks, as a copy under way has not.
fn watch(file: &Weak<ModelFile>, mut tried: Stamp) {
    let (mut seen, mut retry_at) = (tried, None);
    loop {
        std::thread::sleep(POLL);
        let Some(file) = file.upgrade() else { return };
        let before = std::mem::replace(&mut seen, stamp(&file.path));
        let is_new = seen != tried;
        if seen != before || !(is_new || retry_at.is_some_and(|time| Instant::now() >= time)) {
            continue;
        }
        let failure = file.reload().err();
        tried = seen;
        retry_at =
            failure.as_ref().filter(|failure| failure.may_pass).map(|_| Instant::now() + RETRY);
        if let Some(Failure { message, .. }) = failure.filter(|_| is_new) {
            file.failures.fetch_add(1, Relaxed);
            file.is_stale.store(true, Relaxed);
            log(format_args!(
                "warning: still serving version {}; {message}",
                file.current().version
            ));
        }
    }
}
