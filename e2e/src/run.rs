//! What belongs to this run of the tests, the demo or the benchmarks: its directories, and the reaper that cleans up.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, SystemTime};

use anyhow::Result;

const KEEP_LOGS_FOR: Duration = Duration::from_secs(24 * 60 * 60);

/// Waits for its input to close, which the kernel does however this process ends.
const REAPER: &str = r#"cat; kill -s KILL -- "-$1"; rm -rf "$2" || { sleep 2; rm -rf "$2"; }"#;

struct Run {
    logs: PathBuf,
    data: PathBuf,
    /// Leads the process group that every child joins.
    leader: Child,
    _reaper: Child,
}

static RUN: LazyLock<Run> = LazyLock::new(|| Run::begin().expect("cannot prepare the run's directories"));

impl Run {
    fn begin() -> Result<Self> {
        let all_logs = repository().join("target/e2e-logs");
        let logs = all_logs.join(format!("{}-{}", SystemTime::UNIX_EPOCH.elapsed()?.as_secs(), std::process::id()));
        fs::create_dir_all(&logs)?;
        for earlier in fs::read_dir(&all_logs)? {
            let earlier = earlier?;
            if earlier.metadata()?.modified()?.elapsed().is_ok_and(|age| age > KEEP_LOGS_FOR) {
                fs::remove_dir_all(earlier.path()).ok();
            }
        }
        let data = tempfile::Builder::new().prefix("causey-").tempdir()?.keep();
        let leader = outlive_ctrl_c(&mut Command::new("cat"))?;
        let reaper =
            outlive_ctrl_c(Command::new("sh").args(["-c", REAPER, "reaper", &leader.id().to_string()]).arg(&data))?;

        let report_panic = std::panic::take_hook();
        let pointer = format!("logs are in {}", logs.display());
        std::panic::set_hook(Box::new(move |panic| {
            report_panic(panic);
            eprintln!("{pointer}");
        }));
        Ok(Self { logs, data, leader, _reaper: reaper })
    }
}

fn outlive_ctrl_c(command: &mut Command) -> Result<Child> {
    Ok(command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?)
}

/// The process group that is killed when this process ends.
pub(crate) fn process_group() -> i32 {
    RUN.leader.id().cast_signed()
}

/// The root of the checkout.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("e2e/ is inside the repository")
}

/// Where this run's logs are kept.
pub fn logs() -> &'static Path {
    &RUN.logs
}

/// A new empty directory, removed when the run ends.
pub fn scratch_dir(name: &str) -> Result<PathBuf> {
    let dir = RUN.data.join(unique(name));
    fs::create_dir(&dir)?;
    Ok(dir)
}

/// A new file with these contents, removed when the run ends.
pub fn scratch_file(name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
    let file = scratch_dir("file")?.join(name);
    fs::write(&file, contents)?;
    Ok(file)
}

/// A name that nothing else in this run has, nor begins with: `orders-0007`.
pub fn unique(name: &str) -> String {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    format!("{name}-{:04}", NEXT.fetch_add(1, Ordering::Relaxed))
}
