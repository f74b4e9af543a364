//! Taking figures.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use causey_e2e::Process;
use causey_e2e::process::output;
use causey_e2e::wait::PATIENCE;

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Asks at a steady pace until the answer is yes. The growing pauses of `eventually` would blur the time.
pub async fn poll(what: &str, milliseconds: u64, mut holds: impl AsyncFnMut() -> Result<bool>) -> Result<()> {
    let started = Instant::now();
    while !holds().await? {
        ensure!(started.elapsed() < PATIENCE, "waited in vain until {what}");
        tokio::time::sleep(Duration::from_millis(milliseconds)).await;
    }
    Ok(())
}

/// Waits until a command has succeeded, and returns its peak memory.
pub async fn finish(mut command: Process) -> Result<u64> {
    let mut peak = 0;
    poll("the command ends", 5, async || {
        peak = command.peak_memory().unwrap_or_default().max(peak);
        Ok(!command.is_running())
    })
    .await?;
    ensure!(command.wait().await?.success(), "a command failed: {}", command.log()?);
    Ok(peak)
}

/// The seconds of processor time that a running process has used.
pub fn processor_time(process: &Process) -> Result<f64> {
    Ok(ticks(&process.id().to_string(), 11)? / 100.0)
}

/// The same for all the commands that have ended and been waited for.
fn commands_time() -> Result<f64> {
    Ok(ticks("self", 13)? / 100.0)
}

/// The sum of user and system time in a process's `stat`, in hundredths of a second.
fn ticks(process: &str, field: usize) -> Result<f64> {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat"))?;
    let fields = stat.rsplit_once(')').context("no process name")?.1.split_whitespace();
    Ok(fields.skip(field).take(2).map(str::parse::<f64>).sum::<Result<_, _>>()?)
}

/// The seconds for which the machine's processors have been busy, all added up.
fn machine_time() -> Result<f64> {
    let stat = std::fs::read_to_string("/proc/stat")?;
    let times = stat.split_whitespace().skip(1).take(7).map(str::parse::<f64>).collect::<Result<Vec<_>, _>>()?;
    let (idle, waiting) = (times[3], times[4]);
    Ok((times.iter().sum::<f64>() - idle - waiting) / 100.0)
}

/// What some work took, in seconds.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub elapsed: f64,
    /// The processor time of the commands that ended meanwhile.
    pub commands: f64,
    /// How much of the machine was in use, the servers included, in per cent.
    pub busy: f64,
}

impl Cost {
    pub async fn of<T>(work: impl Future<Output = Result<T>>) -> Result<(Self, T)> {
        let (began, commands, machine) = (Instant::now(), commands_time()?, machine_time()?);
        let outcome = work.await?;
        let elapsed = began.elapsed().as_secs_f64();
        let busy = 100.0 * (machine_time()? - machine) / elapsed / std::thread::available_parallelism()?.get() as f64;
        Ok((Self { elapsed, commands: commands_time()? - commands, busy: busy.min(100.0) }, outcome))
    }

    /// Runs a Java baseline, which prints the seconds that it took once its JVM had started.
    pub async fn of_baseline(java: Command) -> Result<Self> {
        let (cost, printed) = Self::of(output(java)).await?;
        Ok(Self { elapsed: printed.success()?.trim().parse()?, ..cost })
    }

    /// The run whose elapsed time is the median.
    pub fn median(mut runs: Vec<Self>) -> Self {
        runs.sort_by(|a, b| a.elapsed.total_cmp(&b.elapsed));
        runs[runs.len() / 2]
    }
}

pub fn print_header(work: &str, baseline: &str) {
    println!("\n| {work} | {baseline} | Causey | ratio | CPU per GB: baseline | Causey | machine busy |");
    println!("|---|---|---|---|---|---|---|");
}

/// One row under [`print_header`]. `bytes` is the size of the input's keys and values.
pub fn print_comparison(name: &str, bytes: u64, baseline: Cost, causey: Cost) {
    let per_gigabyte = |cost: Cost| cost.commands / (bytes as f64 / 1e9);
    println!(
        "| {name} | {:.2} s | {:.2} s | {:.1}× | {:.1} s | {:.1} s | {:.0}% |",
        baseline.elapsed,
        causey.elapsed,
        baseline.elapsed / causey.elapsed,
        per_gigabyte(baseline),
        per_gigabyte(causey),
        causey.busy,
    );
}
