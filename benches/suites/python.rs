//! The peers that live in Python: a script from `benches/peers`, in a process of its own.

use crate::harness::Result;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

pub struct Python(Option<Child>);

impl Python {
    /// Starts the script, unless there are no peers for it.
    pub fn start(script: &str, peers: &[String]) -> Result<Self> {
        if peers.is_empty() {
            return Ok(Self(None));
        }
        let mut python = Command::new("python3");
        python.args(["-c", script]).args(peers);
        let child = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        Ok(Self(Some(child.map_err(|error| format!("cannot start python3: {error}"))?)))
    }

    pub fn is_running(&self) -> bool {
        self.0.is_some()
    }

    /// The microseconds of each peer that can do what this line asks.
    pub fn ask(&mut self, request: &str) -> Result<Vec<(String, f64)>> {
        let Some(Child { stdin: Some(to), stdout: Some(from), .. }) = &mut self.0 else {
            return Ok(Vec::new());
        };
        let mut answer = String::new();
        // It prints nothing until it is asked again, so the reader takes no more than the line.
        if writeln!(to, "{request}")
            .and_then(|()| BufReader::new(from).read_line(&mut answer))
            .unwrap_or(0)
            == 0
        {
            return Err("the Python peers failed; `--peers` leaves them out".into());
        }
        let times = answer.split_whitespace().filter_map(|pair| pair.split_once('='));
        times.map(|(peer, time)| Ok((peer.to_owned(), time.parse()?))).collect()
    }
}

impl Drop for Python {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.0.as_mut().map(Child::wait);
    }
}
