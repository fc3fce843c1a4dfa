//! Who may name a server, how Braid proves who it is, and where its secrets do not go.

use std::fs;

use bstr::ByteSlice;
use tonic::Code;
use tonic::transport::{Certificate, Identity, ServerTlsConfig};
use walkdir::WalkDir;

use super::proxy::{Proxy, Verdict};
use super::servers::Server;
use super::{SMALL, forget, project, warned};

#[test]
fn tls_checks_both_ends() {
    let server = Server::casd();
    let mut sandbox = project("");
    let new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2";
    let leaf = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE \
                -addext subjectAltName=IP:127.0.0.1";
    for (name, issuer) in [("ca", ""), ("other", ""), ("server", leaf), ("client", leaf)] {
        let files = format!("-subj /CN={name} -keyout {name}.key -out {name}.pem");
        sandbox.sh(&format!("{new} {files} {issuer}")).assert_success();
    }
    let identity = Identity::from_pem(sandbox.read("server.pem"), sandbox.read("server.key"));
    let one_way = ServerTlsConfig::new().identity(identity);
    let mutual = one_way.clone().client_ca_root(Certificate::from_pem(sandbox.read("ca.pem")));
    let [one_way, mutual] =
        [one_way, mutual].map(|tls| Proxy::with_tls(server.port, Some(tls), |_| Verdict::Pass));

    sandbox.set("BRAID_REMOTE", format!("grpcs://127.0.0.1:{}", one_way.port));
    sandbox.set("BRAID_REMOTE_CA", "other.pem");
    warned(&sandbox, SMALL, "certificate");
    assert!(one_way.calls().is_empty());
    forget(&sandbox);
    sandbox.set("BRAID_REMOTE_CA", "ca.pem");
    sandbox.same(SMALL).assert_all("ran");
    forget(&sandbox);
    sandbox.unset("BRAID_REMOTE_CA");
    sandbox.set("SSL_CERT_FILE", sandbox.path("ca.pem"));
    sandbox.same(SMALL).assert_all("remote");

    forget(&sandbox);
    sandbox.set("BRAID_REMOTE", format!("grpcs://127.0.0.1:{}", mutual.port));
    warned(&sandbox, SMALL, "building locally");
    assert!(mutual.calls().is_empty());
    forget(&sandbox);
    sandbox.set("BRAID_REMOTE_CERTIFICATE", "client.pem");
    sandbox.set("BRAID_REMOTE_KEY", "client.key");
    sandbox.same(SMALL).assert_all("remote");
}

#[test]
fn secrets_go_in_headers_and_nowhere_else() {
    const SECRET: &str = "hunter2";
    let server = Server::casd();
    let proxy = Proxy::new(server.port, |call| {
        let has = |name, value| call.headers.get(name).is_some_and(|found| found == value);
        match has("authorization", "Bearer hunter2") && has("x-key", "hunter2-too") {
            true => Verdict::Pass,
            false => Verdict::Refuse(Code::Unauthenticated, "hunter2 is not enough"),
        }
    });
    let mut sandbox = project(&proxy.url());
    sandbox.set("BRAID_REMOTE_HEADERS", "Authorization: Bearer hunter2");
    warned(&sandbox, "clang-19 -c medium.c", "Unauthenticated: *** is not enough");

    let headers = tempfile::NamedTempFile::new().unwrap();
    fs::write(&headers, "x-key: hunter2-too\n").unwrap();
    sandbox.set("BRAID_REMOTE_HEADERS_FILE", headers.path());
    sandbox.set("BRAID_LOG", "trace");
    let run = sandbox.braid(&format!("--remote-exec --trace trace.json {SMALL}"));
    run.assert_success().assert_all("remote");
    assert_eq!(proxy.count("UpdateActionResult"), 1);
    assert!(!run.stderr.is_empty() && !run.stderr.contains_str(SECRET));
    assert!(proxy.calls().iter().all(|call| !call.body.contains_str(SECRET)));
    for entry in WalkDir::new(sandbox.beside("")).into_iter().flatten() {
        let contents = fs::read(entry.path()).unwrap_or_default();
        assert!(!contents.contains_str(SECRET), "{}", entry.path().display());
    }

    let run = sandbox.braid(&format!("--remote grpc://me:{SECRET}@127.0.0.1 {SMALL}"));
    assert_eq!(run.status.code(), Some(2));
    assert!(run.errors().contains("credentials") && !run.errors().contains(SECRET));
}

#[test]
fn a_refused_upload_leaves_reads_working() {
    let server = Server::casd();
    project(&server.url()).same(SMALL);
    let proxy = Proxy::new(server.port, |call| match &*call.method {
        "UpdateActionResult" => Verdict::Refuse(Code::PermissionDenied, "only CI writes"),
        _ => Verdict::Pass,
    });
    let sandbox = project(&proxy.url());
    warned(&sandbox, "clang-19 -c medium.c", "only CI writes; results are not uploaded");
    sandbox.same(SMALL).assert_all("remote");
}

#[test]
fn a_checked_out_project_cannot_name_a_server() {
    let server = Server::casd();
    let proxy = Proxy::new(server.port, |_| Verdict::Pass);
    let sandbox = project("");
    sandbox.write("braid.toml", format!("remote = '{}'\n", proxy.url()));
    warned(&sandbox, SMALL, "a project's file cannot set it").assert_all("ran");
    assert!(proxy.calls().is_empty());
}
