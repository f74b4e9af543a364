//! Java programs: Kafka's own, and the sources under `e2e/java`, compiled against the jars that its `pom.xml` lists.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use tokio::sync::OnceCell;

use crate::process::{output, which};
use crate::{cache, conda, run};

/// A JVM that starts quickly and leaves the processors to others.
pub const SMALL_JVM: &[&str] = &["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx768m"];

struct Toolchain {
    jdk: PathBuf,
    classes: PathBuf,
    jars: String,
}

/// `java CLASS` in a small JVM. Add the arguments, then pass it to [`output`] or [`crate::Process::spawn`].
pub async fn command(class: &str) -> Result<Command> {
    command_with(SMALL_JVM, class).await
}

/// `java CLASS` with these JVM options only, as a benchmark wants it.
pub async fn command_with(jvm_options: &[&str], class: &str) -> Result<Command> {
    command_on(None, jvm_options, class).await
}

/// [`command_with`] on the jars of an earlier Kafka release, such as `3.9.1`. `None` is the one in `pom.xml`.
pub async fn command_on(release: Option<&str>, jvm_options: &[&str], class: &str) -> Result<Command> {
    static TOOLCHAIN: OnceCell<Toolchain> = OnceCell::const_new();
    let toolchain = TOOLCHAIN.get_or_try_init(install).await?;
    let jars = if release.is_some() { &jars(&toolchain.jdk, release).await? } else { &toolchain.jars };
    let mut java = Command::new(toolchain.jdk.join("bin/java"));
    // A killed JVM leaves its unpacked native libraries behind.
    java.arg(format!("-Djava.io.tmpdir={}", run::scratch_dir("jvm")?.display())).arg("-XX:-UsePerfData");
    java.args(["defaultLogLevel=warn", "showDateTime=true", "dateTimeFormat=HH:mm:ss.SSS"].map(logger_option));
    java.args(jvm_options).args(["-cp", &format!("{}:{jars}", toolchain.classes.display()), class]);
    Ok(java)
}

/// Runs a class to its end and returns its standard output.
pub async fn run(class: &str, args: &[&str]) -> Result<String> {
    let mut java = command(class).await?;
    java.args(args);
    output(java).await?.success()
}

fn logger_option(setting: &str) -> String {
    format!("-Dorg.slf4j.simpleLogger.{setting}")
}

fn pom() -> PathBuf {
    run::repository().join("e2e/java/pom.xml")
}

/// The class path of a Kafka release and of all else that `pom.xml` lists.
async fn jars(jdk: &Path, release: Option<&str>) -> Result<String> {
    // An earlier release brings a second logger, which would swallow the brokers' logs.
    let other =
        |release| [format!("-Dkafka.version={release}"), "-DexcludeArtifactIds=slf4j-log4j12,slf4j-reload4j".into()];
    let options: Vec<String> = release.into_iter().flat_map(other).collect();
    let inputs = [fs::read(pom())?, options.concat().into()].concat();
    let jars = cache::entry("jars", &inputs, async |jars| {
        let maven = match which("mvn") {
            Some(maven) => maven,
            None => conda::install("maven", &["maven=3.9"]).await?.join("mvn"),
        };
        let mut copy = Command::new(maven);
        copy.env("JAVA_HOME", jdk).args(["--batch-mode", "--quiet", "dependency:copy-dependencies", "--file"]);
        copy.arg(pom()).arg(format!("-DoutputDirectory={}", jars.display()));
        copy.args(&options);
        output(copy).await?.success().map(drop)
    });
    Ok(format!("{}/*", jars.await?.display()))
}

async fn install() -> Result<Toolchain> {
    let jdk = jdk().await?;
    let jars = jars(&jdk, None).await?;
    let (sources, mut inputs) = (sources(&run::repository().join("e2e/java"))?, fs::read(pom())?);
    for source in &sources {
        inputs.extend(fs::read(source)?);
    }
    let classes = cache::entry("classes", &inputs, async |classes| {
        let mut javac = Command::new(jdk.join("bin/javac"));
        javac.args(SMALL_JVM.iter().map(|option| format!("-J{option}")));
        javac.args([
            "--release",
            "17",
            "-Xlint:all",
            "-Werror",
            "-proc:none",
            "-encoding",
            "UTF-8",
            "-cp",
            &jars,
            "-d",
        ]);
        javac.arg(classes).args(&sources);
        output(javac).await?.success().map(drop)
    });
    Ok(Toolchain { classes: classes.await?, jdk, jars })
}

/// The home of the machine's JDK if it is at least 17, or else of one from conda-forge.
async fn jdk() -> Result<PathBuf> {
    let mut probe = Command::new("javac");
    probe.args(["--release", "17", "--version"]);
    let javac = match which("javac") {
        Some(javac) if output(probe).await?.code == Some(0) => javac,
        _ => conda::install("jdk", &["openjdk=21"]).await?.join("javac"),
    };
    Ok(javac.canonicalize()?.ancestors().nth(2).expect("javac is in the JDK's bin/").to_owned())
}

fn sources(dir: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(dir)? {
        let path = entry?.path();
        if path.is_dir() {
            found.extend(sources(&path)?);
        } else if path.extension().is_some_and(|extension| extension == "java") {
            found.push(path);
        }
    }
    found.sort();
    Ok(found)
}
