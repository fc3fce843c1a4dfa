//! Which server to use and how. Plain data: nothing here opens a file or a socket.

use std::fmt;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use tonic::transport::Uri;

/// A `grpc://` or `grpcs://` address.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Address {
    authority: String,
    tls: bool,
}

/// Why a text is not an [`Address`]. It never repeats the text, which may hold a password.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadAddress {
    /// Another scheme, or none.
    #[error("the address must start with grpc:// or grpcs://")]
    Scheme,
    /// A user name or password.
    #[error("the address must not hold credentials: put them in BRAID_REMOTE_HEADERS")]
    Credentials,
    /// A path, a query, or a malformed host or port.
    #[error("the address must be a host and an optional port, with no path")]
    Shape,
}

impl FromStr for Address {
    type Err = BadAddress;

    fn from_str(text: &str) -> Result<Self, BadAddress> {
        let (tls, rest) = match text.split_once("://") {
            Some(("grpc", rest)) => (false, rest),
            Some(("grpcs", rest)) => (true, rest),
            _ => return Err(BadAddress::Scheme),
        };
        if rest.contains('@') {
            return Err(BadAddress::Credentials);
        }
        let authority = rest.strip_suffix('/').unwrap_or(rest);
        let uri = Uri::builder().authority(authority).build().map_err(|_| BadAddress::Shape)?;
        let host = uri.host().filter(|host| !host.is_empty()).ok_or(BadAddress::Shape)?;
        if host != authority && uri.port_u16().is_none() {
            return Err(BadAddress::Shape);
        }
        Ok(Self { authority: authority.to_owned(), tls })
    }
}

impl Address {
    pub(super) fn is_tls(&self) -> bool {
        self.tls
    }

    pub(super) fn as_http(&self) -> String {
        format!("{}://{}", if self.tls { "https" } else { "http" }, self.authority)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", if self.tls { "grpcs" } else { "grpc" }, self.authority)
    }
}

/// Platform properties, which tell the server what kind of worker to choose. Sorted, as the
/// protocol demands.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Platform(pub(super) Vec<(String, String)>);

impl FromStr for Platform {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let property = |pair: &str| match pair.trim().split_once('=') {
            Some((name, value)) if !name.is_empty() => Ok((name.to_owned(), value.to_owned())),
            _ => Err("NAME=VALUE pairs with commas between them"),
        };
        let pairs = text.split(',').filter(|pair| !pair.trim().is_empty());
        let mut properties = pairs.map(property).collect::<Result<Vec<_>, _>>()?;
        properties.sort();
        Ok(Self(properties))
    }
}

/// Everything about the server. Secrets are not here, only where to find them.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Config {
    /// Where the server listens. Without it, nothing leaves this machine.
    pub address: Option<Address>,
    /// The instance name; empty for the server's default.
    pub instance: String,
    /// Whether to leave the server's action cache as it is.
    pub read_only: bool,
    /// Whether to send compiles to the server's workers.
    pub exec: bool,
    /// How many jobs may be on workers at once.
    pub jobs: NonZeroUsize,
    /// What kind of worker to ask for.
    pub platform: Platform,
    /// A file of `name: value` lines to send with every call.
    pub headers_file: Option<PathBuf>,
    /// A PEM file of the authorities to trust in place of the system's.
    pub ca: Option<PathBuf>,
    /// A PEM file of the client's certificate, for mutual TLS.
    pub certificate: Option<PathBuf>,
    /// A PEM file of that certificate's private key.
    pub key: Option<PathBuf>,
    /// How long to wait for one answer, and for uploads at the end of a build.
    pub timeout: Duration,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            address: None,
            instance: String::new(),
            read_only: false,
            exec: false,
            jobs: const { NonZeroUsize::new(32).unwrap() },
            platform: Platform::default(),
            headers_file: None,
            ca: None,
            certificate: None,
            key: None,
            timeout: Duration::from_secs(5),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses() {
        for good in ["grpc://cache:9092", "grpcs://cache.example", "grpc://[::1]:1"] {
            assert_eq!(good.parse::<Address>().unwrap().to_string(), good);
        }
        for (bad, why) in [
            ("cache:9092", BadAddress::Scheme),
            ("https://cache", BadAddress::Scheme),
            ("grpcs://me:secret@cache", BadAddress::Credentials),
            ("grpc://", BadAddress::Shape),
            ("grpc://:1", BadAddress::Shape),
            ("grpc://cache:99999", BadAddress::Shape),
            ("grpc://cache/main", BadAddress::Shape),
            ("grpc://cache?token=1", BadAddress::Shape),
        ] {
            assert_eq!(bad.parse::<Address>(), Err(why), "{bad}");
        }
    }

    #[test]
    fn platforms_are_sorted() {
        let platform: Platform = "pool=big, ISA=x86-64,image=a=b".parse().unwrap();
        let pairs: Vec<_> = platform.0.iter().map(|(name, value)| (&**name, &**value)).collect();
        assert_eq!(pairs, [("ISA", "x86-64"), ("image", "a=b"), ("pool", "big")]);
        assert!("pool".parse::<Platform>().is_err());
    }
}
