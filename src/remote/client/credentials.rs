//! Auth headers and TLS files. Secrets enter Braid here and leave only towards the server.

use std::fs;
use std::path::Path;

use tonic::metadata::{AsciiMetadataKey, AsciiMetadataValue, MetadataMap};
use tonic::transport::{Certificate, ClientTlsConfig, Identity};

use super::Fault;
use crate::model::Environment;
use crate::remote::Config;

const VARIABLE: &str = "BRAID_REMOTE_HEADERS";

/// The user's headers. It has no `Debug`, so that it cannot be logged by accident.
#[derive(Default)]
pub(super) struct Headers(Vec<(AsciiMetadataKey, AsciiMetadataValue)>);

impl Headers {
    pub(super) fn load(config: &Config, env: &Environment) -> Result<Self, Fault> {
        let mut headers = Self::default();
        if let Some(path) = &config.headers_file {
            headers.parse(&read(path)?, &path.display().to_string())?;
        }
        if let Some(text) = env.get(VARIABLE) {
            headers.parse(text.as_encoded_bytes(), VARIABLE)?;
        }
        Ok(headers)
    }

    fn parse(&mut self, text: &[u8], source: &str) -> Result<(), Fault> {
        let header = |line: &str| {
            let (name, value) = line.split_once(':').filter(|_| line.is_ascii())?;
            let mut value: AsciiMetadataValue = value.trim().parse().ok()?;
            value.set_sensitive(true);
            Some((name.trim().parse().ok()?, value))
        };
        for (number, line) in (1..).zip(String::from_utf8_lossy(text).lines().map(str::trim)) {
            if !line.is_empty() && !line.starts_with('#') {
                let bad =
                    || Fault::Setup(format!("line {number} of {source} is not `name: value`"));
                self.0.push(header(line).ok_or_else(bad)?);
            }
        }
        Ok(())
    }

    pub(super) fn add_to(&self, metadata: &mut MetadataMap) {
        for (name, value) in &self.0 {
            metadata.append(name.clone(), value.clone());
        }
    }

    /// Makes a server's words safe to show: servers quote the tokens that they refuse.
    pub(super) fn redact(&self, text: &str) -> String {
        let values = self.0.iter().filter_map(|(_, value)| value.to_str().ok());
        let mut secrets: Vec<_> = values.flat_map(str::split_whitespace).collect();
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        let text = secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "***"));
        text.chars().map(|c| if c.is_control() { ' ' } else { c }).take(300).collect()
    }
}

pub(super) fn tls(config: &Config) -> Result<ClientTlsConfig, Fault> {
    let tls = match &config.ca {
        Some(path) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(read(path)?)),
        None => ClientTlsConfig::new().with_native_roots(),
    };
    match (&config.certificate, &config.key) {
        (None, None) => Ok(tls),
        (Some(ours), Some(key)) => Ok(tls.identity(Identity::from_pem(read(ours)?, read(key)?))),
        _ => Err(Fault::Setup("`remote-certificate` and `remote-key` go together".into())),
    }
}

fn read(path: &Path) -> Result<Vec<u8>, Fault> {
    fs::read(path).map_err(|error| Fault::Setup(format!("cannot read {}: {error}", path.display())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_a_bad_line_nor_a_quoted_token_is_shown() {
        let mut headers = Headers::default();
        headers.parse(b"# ci\r\nAuthorization: Bearer hunter2\r\n\n", "file").unwrap();
        assert_eq!(headers.redact("bad token hunter2\x1b[0m"), "bad token *** [0m");
        let fault = headers.parse(b"a: b\nBearer hunter2", "file").unwrap_err();
        assert_eq!(fault.to_string(), "line 2 of file is not `name: value`");
    }
}
