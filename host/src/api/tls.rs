//! The certificate that the gateway presents. A renewed one is picked up without a restart.

use std::sync::Arc;

use arc_swap::ArcSwap;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{InconsistentKeys, ServerConfig};
use tokio_rustls::TlsAcceptor;

use crate::config::{self, SettingsError};

pub struct Tls {
    pub files: config::Tls,
    config: ArcSwap<ServerConfig>,
}

impl Tls {
    pub fn load(files: config::Tls) -> Result<Self, SettingsError> {
        Ok(Self { config: ArcSwap::from_pointee(read(&files)?), files })
    }

    pub fn reload(&self) -> Result<(), SettingsError> {
        self.config.store(Arc::new(read(&self.files)?));
        Ok(())
    }

    pub(super) fn acceptor(&self) -> TlsAcceptor {
        self.config.load_full().into()
    }
}

/// The parser's own messages are left out, since they may quote the key.
fn read(files: &config::Tls) -> Result<ServerConfig, SettingsError> {
    let chain: Result<Vec<_>, _> =
        CertificateDer::pem_slice_iter(config::read_text(&files.cert)?.as_bytes()).collect();
    let chain = chain.ok().filter(|chain| !chain.is_empty());
    let chain = chain
        .ok_or_else(|| SettingsError::new(&files.cert, "it holds no PEM certificate (BEGIN CERTIFICATE)"))?;
    let key = PrivateKeyDer::from_pem_slice(config::read_text(&files.key)?.as_bytes()).map_err(|_| {
        SettingsError::new(&files.key, "it holds no unencrypted PEM private key (BEGIN PRIVATE KEY)")
    })?;
    let builder = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let config = builder
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key));
    let mut config = config.map_err(|error| match error {
        rustls::Error::InconsistentKeys(InconsistentKeys::KeyMismatch) => SettingsError::new(
            &files.key,
            format_args!("it is not the key of the first certificate in {}", files.cert.display()),
        ),
        error => SettingsError::new(
            &files.cert,
            format_args!("it can't be used with {}: {error}", files.key.display()),
        ),
    })?;
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(config)
}
