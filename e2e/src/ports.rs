//! Loopback ports that stay free until a server takes them, and again while it restarts.

use std::fs::File;
use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;
use std::sync::Mutex;

use anyhow::{Context, Result};

use crate::cache;

/// Below the ports that the kernel gives to outgoing connections.
const USABLE: Range<u16> = 12_000..32_000;
const BLOCK: u16 = 100;

/// A run claims whole blocks by locking a file for each, so that concurrent runs never pick the same port.
struct Claims {
    unused: Range<u16>,
    locks: Vec<File>,
}

static CLAIMS: Mutex<Claims> = Mutex::new(Claims { unused: 0..0, locks: Vec::new() });

/// A port that nothing else in this run gets.
pub fn free_port() -> Result<u16> {
    free_ports(1)
}

/// The first of `count` consecutive ports, at most 100.
pub fn free_ports(count: u16) -> Result<u16> {
    assert!(count <= BLOCK, "at most {BLOCK} consecutive ports can be had");
    let mut claims = CLAIMS.lock().expect("no claim panics");
    loop {
        if claims.unused.len() < count.into() {
            claims.claim_block()?;
        }
        let first = claims.unused.start;
        claims.unused.start += count;
        if (first..first + count).all(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok()) {
            return Ok(first);
        }
    }
}

impl Claims {
    fn claim_block(&mut self) -> Result<()> {
        let dir = cache::root()?.join("ports");
        std::fs::create_dir_all(&dir)?;
        let mut starts: Vec<_> = USABLE.step_by(BLOCK.into()).collect();
        // Another user's runs lock other files, so only chance keeps them apart.
        fastrand::shuffle(&mut starts);
        let claim = |start: u16| {
            let lock = File::create(dir.join(start.to_string())).ok()?;
            lock.try_lock().ok().map(|()| (start, lock))
        };
        let (start, lock) = starts.into_iter().find_map(claim).context("other runs hold every block of ports")?;
        self.unused = start..start + BLOCK;
        self.locks.push(lock);
        Ok(())
    }
}
