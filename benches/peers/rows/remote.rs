//! A full remote cache on loopback, near and far.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../../tests/it/remote/servers.rs"]
mod servers;

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use self::servers::Server;
use super::Row;
use crate::contender::Launcher::Braid;
use crate::contender::{Contender, Driver};
use crate::corpus::Corpus::{self, Generated, LevelDb};
use crate::race::{Race, median};
use crate::report::Expect;
use crate::site::Site;
use crate::table::{Line, duration};

const ROUND_TRIP: Duration = Duration::from_millis(20);

fn tool(name: &str) -> std::path::PathBuf {
    crate::checkout(".tools").join(name)
}

fn client(port: u16) -> Contender {
    Braid.by(Driver::Command).with(&format!("--remote=grpc://127.0.0.1:{port}"))
}

/// Fills the server by way of the first port, then times empty local caches against each port.
fn remote_hits<const N: usize>(site: &Site, ports: [u16; N], runs: usize) -> [Duration; N] {
    Race::new(site, [client(ports[0])]).cold(1);
    let mut race = Race::new(site, ports.map(client));
    for _ in 0..runs {
        race.round(Expect::All("remote"), |entrant| drop(std::fs::remove_dir_all(&entrant.cache)));
    }
    std::array::from_fn(|entrant| median(&race.times[entrant]))
}

fn full(runs: usize) -> Vec<Line> {
    let (site, server) = (Site::new(LevelDb.with("-O2")), Server::casd());
    let [remote] = remote_hits(&site, [server.port], runs);
    let mut cold = Race::new(&site, [Braid.by(Driver::Command)]);
    let cold = median(&cold.cold(1).times[0]);
    vec![Line::compare(remote, &[("braid with no cached result".into(), cold)])]
}

/// Listens for `connections` clients, and passes their bytes to and from `port` after `delay`.
fn relay(port: u16, delay: Duration, connections: usize) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let own = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for near in listener.incoming().take(connections).map(Result::unwrap) {
            let far = TcpStream::connect(("127.0.0.1", port)).unwrap();
            carry(near.try_clone().unwrap(), far.try_clone().unwrap(), delay);
            carry(far, near, delay);
        }
    });
    own
}

fn carry(mut from: TcpStream, mut to: TcpStream, delay: Duration) {
    to.set_nodelay(true).unwrap();
    let (send, arrivals) = mpsc::channel::<(Instant, Vec<u8>)>();
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 20];
        while let Ok(count @ 1..) = from.read(&mut buffer) {
            let _ = send.send((Instant::now() + delay, buffer[..count].to_vec()));
        }
    });
    thread::spawn(move || {
        for (due, bytes) in arrivals {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            let _ = to.write_all(&bytes);
        }
        let _ = to.shutdown(Shutdown::Write);
    });
}

/// The depth is the time that the delay adds, in round trips, plus one for TCP's handshake, which
/// a relay cannot hold up.
fn depth(corpus: Corpus) -> impl Fn(usize) -> Vec<Line> {
    move |runs| {
        let (site, server) = (Site::new(corpus.with("-O2")), Server::casd());
        let ports =
            [Duration::ZERO, ROUND_TRIP / 2].map(|delay| relay(server.port, delay, runs + 1));
        let [near, far] = remote_hits(&site, ports, runs);
        let depth = far.saturating_sub(near).div_duration_f64(ROUND_TRIP) + 1.0;
        vec![Line {
            step: "",
            braid: duration(far),
            against: format!("with no delay {}", duration(near)),
            result: format!("{depth:.1} round trips"),
        }]
    }
}

pub fn rows() -> Vec<Row> {
    let far = "from a server 20 ms away";
    vec![
        Row::new("remote/leveldb-full", "LevelDB `-O2`, all from a server on loopback", 9, full),
        Row::new("remote/leveldb-depth", format!("LevelDB `-O2` {far}"), 9, depth(LevelDb)),
        Row::new("remote/many-depth", format!("1,000 files {far}"), 9, depth(Generated(1000))),
    ]
}
