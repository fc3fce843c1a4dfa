//! Real servers, started on loopback and stopped when dropped.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::TempDir;
use walkdir::WalkDir;

use super::tool;

pub struct Server {
    child: Child,
    pub port: u16,
    folder: TempDir,
}

/// A port that nothing listens on.
pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

impl Server {
    /// buildbox-casd: a cache, and two workers that have this machine's toolchains.
    pub fn casd() -> Self {
        Self::casd_with(&[])
    }

    /// The same, with workers that see the first file of each pair in place of the second.
    pub fn casd_with(swaps: &[(PathBuf, PathBuf)]) -> Self {
        let buildbox = tool("buildstream/buildstream/subprojects/buildbox");
        let (folder, port) = (TempDir::new().unwrap(), free_port());
        let system = ["/usr", "/lib", "/lib64", "/bin", "/etc/alternatives"].map(PathBuf::from);
        let system = system.into_iter().filter_map(|path| Some((path.canonicalize().ok()?, path)));
        let mount = |(from, to): (PathBuf, PathBuf)| {
            format!("--runner-arg=--ro-bind-mount={}:{}", from.display(), to.display())
        };
        let mut command = Command::new(buildbox.join("buildbox-casd"));
        command
            .env("BUILDBOX_STAGER", "copy-or-link")
            .arg(format!("--bind=127.0.0.1:{port}"))
            .arg(format!("--buildbox-run={}", buildbox.join("buildbox-run").display()))
            .args(["--jobs=2", "--reserved=1M"])
            .args(system.chain(swaps.iter().cloned()).map(mount))
            .arg(folder.path());
        Self::start(command, port, folder)
    }

    /// BuildGrid: a cache with no workers, under the instance name `main`.
    pub fn buildgrid() -> Self {
        let (folder, port) = (TempDir::new().unwrap(), free_port());
        let settings = folder.path().join("settings.yml");
        let text = include_str!("buildgrid.yml").replace("PORT", &port.to_string());
        fs::write(&settings, text).unwrap();
        let mut command = Command::new(tool("buildgrid/bin/bgd"));
        command.args(["server", "start"]).arg(settings).env("HOME", folder.path());
        Self::start(command, port, folder)
    }

    fn start(mut command: Command, port: u16, folder: TempDir) -> Self {
        let log = fs::File::create(folder.path().join("log")).unwrap();
        command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log).process_group(0);
        let mut server = Self { child: command.spawn().unwrap(), port, folder };
        for _ in 0..6000 {
            if TcpStream::connect(("127.0.0.1", port)).is_ok() {
                return server;
            }
            if server.child.try_wait().unwrap().is_some() {
                break;
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        panic!("no server: {}", fs::read_to_string(server.folder.path().join("log")).unwrap());
    }

    pub fn url(&self) -> String {
        format!("grpc://127.0.0.1:{}", self.port)
    }

    /// The files in which buildbox-casd keeps its blobs.
    pub fn blobs(&self) -> Vec<PathBuf> {
        let entries = WalkDir::new(self.folder.path().join("cas/objects")).into_iter().flatten();
        entries.filter(|entry| entry.file_type().is_file()).map(|e| e.into_path()).collect()
    }

    /// A function that sends the server and its workers a signal.
    pub fn signaller(&self, signal: Signal) -> impl Fn() + Send + Sync + 'static {
        let group = Pid::from_child(&self.child);
        move || kill_process_group(group, signal).unwrap_or_default()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.signaller(Signal::KILL)();
        self.child.wait().unwrap();
    }
}
