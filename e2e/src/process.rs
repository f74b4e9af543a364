//! Child processes that log to a file and cannot outlive the run.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process, prlimit};
use tokio::io::AsyncWriteExt;

use crate::run;
use crate::wait::{PATIENCE, eventually};

/// Long enough for an installation or a release build on a slow machine.
const COMMAND_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// A process in the background, killed when dropped.
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    /// Starts the command with its output and errors in a new log file named after `name`.
    pub fn spawn(name: &str, command: &mut Command) -> Result<Self> {
        let log = run::logs().join(run::unique(name) + ".log");
        let file = File::create(&log)?;
        command.process_group(run::process_group()).stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file);
        let child = command.spawn().with_context(|| format!("cannot start {:?}", command.get_program()))?;
        Ok(Self { child, log })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn log_path(&self) -> &Path {
        &self.log
    }

    /// Everything that it has printed so far.
    pub fn log(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(&self.log)?).into_owned())
    }

    pub fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// Retries `probe` until it succeeds, but gives up at once if the process ends.
    pub async fn until_ready<T>(&mut self, mut probe: impl AsyncFnMut() -> Result<T>) -> Result<T> {
        let what = format!("the process behind {} is ready", self.log.display());
        let ready = eventually(&what, async || {
            let running = self.is_running();
            match probe().await {
                Err(_) if !running => Ok(None),
                outcome => outcome.map(Some),
            }
        });
        match ready.await? {
            Some(value) => Ok(value),
            None => bail!("a process ended before it was ready; {} ends:\n{}", self.log.display(), tail(&self.log()?)),
        }
    }

    /// Waits until it has printed `text`.
    pub async fn until_logged(&mut self, text: &str) -> Result<()> {
        let log = self.log.clone();
        self.until_ready(async || {
            ensure!(String::from_utf8_lossy(&fs::read(&log)?).contains(text), "it has not printed {text:?}");
            Ok(())
        })
        .await
    }

    pub fn signal(&self, signal: Signal) -> Result<()> {
        Ok(kill_process(Pid::from_child(&self.child), signal)?)
    }

    /// Sends SIGSTOP.
    pub fn freeze(&self) -> Result<()> {
        self.signal(Signal::STOP)
    }

    /// Sends SIGCONT.
    pub fn thaw(&self) -> Result<()> {
        self.signal(Signal::CONT)
    }

    /// Sends SIGKILL and waits for the end.
    pub fn kill(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }

    /// Sends SIGTERM and waits for the end.
    pub async fn terminate(&mut self) -> Result<ExitStatus> {
        if self.is_running() {
            self.signal(Signal::TERM)?;
        }
        self.wait().await
    }

    /// Waits until it ends by itself.
    pub async fn wait(&mut self) -> Result<ExitStatus> {
        let what = format!("the process behind {} ends", self.log.display());
        eventually(&what, async || self.child.try_wait()?.context("it still runs")).await
    }

    /// The most memory that the running process has ever had resident, in bytes.
    pub fn peak_memory(&self) -> Result<u64> {
        self.memory("VmHWM:")
    }

    /// From now on, the kernel ends it if it reserves 256 MiB more, or has used two minutes of CPU time.
    pub fn cap(&self) -> Result<()> {
        for (resource, most) in [(Resource::Data, self.memory("VmData:")? + (256 << 20)), (Resource::Cpu, 120)] {
            prlimit(Pid::from_raw(self.id() as i32), resource, Rlimit { current: Some(most), maximum: Some(most) })?;
        }
        Ok(())
    }

    fn memory(&self, figure: &str) -> Result<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id()))?;
        let line = status.lines().find_map(|line| line.strip_prefix(figure)).context("the process has ended")?;
        Ok(line.trim().trim_end_matches(" kB").parse::<u64>()? * 1024)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// What a finished command left.
#[derive(Debug)]
pub struct Output {
    /// `None` when a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    command: String,
}

impl Output {
    /// The standard output, or an error with all that was printed if the exit status is not 0.
    pub fn success(self) -> Result<String> {
        Ok(self.exited_with(0)?.stdout)
    }

    /// All that was printed, or an error if the exit status is another.
    pub fn failure(self, code: i32) -> Result<String> {
        let output = self.exited_with(code)?;
        Ok(output.stdout + &output.stderr)
    }

    fn exited_with(self, expected: i32) -> Result<Self> {
        let Self { code, stdout, stderr, command } = &self;
        ensure!(
            *code == Some(expected),
            "{command} ended with {code:?}, not {expected}:\n{}\n{}",
            tail(stdout),
            tail(stderr)
        );
        Ok(self)
    }
}

/// Runs the command to its end.
pub async fn output(command: Command) -> Result<Output> {
    run_within(command, "", COMMAND_TIMEOUT).await
}

/// Runs a quick command to its end, with `input` as its standard input.
pub async fn output_with_input(command: Command, input: &str) -> Result<Output> {
    run_within(command, input, PATIENCE).await
}

async fn run_within(mut command: Command, input: &str, timeout: Duration) -> Result<Output> {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    let shown = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
    command.process_group(run::process_group()).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = tokio::process::Command::from(command)
        .kill_on_drop(true)
        .spawn()
        .with_context(|| format!("cannot run {shown}"))?;
    let mut stdin = child.stdin.take().expect("stdin is piped");
    // A command that fails early stops reading, and its own message says more than the broken pipe.
    let feed = async move { stdin.write_all(input.as_bytes()).await.ok() };
    let (_, output) = tokio::time::timeout(timeout, async { tokio::join!(feed, child.wait_with_output()) })
        .await
        .with_context(|| format!("{shown} did not end within {timeout:?}"))?;
    let output = output?;
    Ok(Output {
        code: output.status.code(),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        command: shown,
    })
}

/// Finds a program on `PATH`.
pub fn which(program: &str) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?).map(|dir| dir.join(program)).find(|path| path.is_file())
}

fn tail(text: &str) -> String {
    let lines: Vec<_> = text.lines().collect();
    lines[lines.len().saturating_sub(60)..].join("\n")
}
