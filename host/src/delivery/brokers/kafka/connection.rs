//! One connection to one Kafka server: TLS, the login, and a request at a time.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bytes::BytesMut;
use futures_util::{SinkExt, StreamExt};
use kafka_protocol::error::ParseResponseErrorCode;
use kafka_protocol::messages::api_versions_response::ApiVersion;
use kafka_protocol::messages::{
    ApiVersionsRequest, RequestHeader, ResponseHeader, SaslAuthenticateRequest, SaslHandshakeRequest,
};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion};
use rsasl::prelude::{Mechname, SASLClient, SASLConfig};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::net::TcpStream;
use tokio::time::Instant;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_util::codec::{Framed, LengthDelimitedCodec};
use tokio_util::either::Either;

use super::request::Request;
use crate::config::{self, Login, Sasl};

/// A server sends a batch whole, however much larger it is than what was asked for.
const MAX_RESPONSE: usize = 128 << 20;

/// Where a server listens.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address(pub String);

pub struct Connection {
    frames: Framed<Either<TcpStream, TlsStream<TcpStream>>, LengthDelimitedCodec>,
    versions: Vec<ApiVersion>,
    last_correlation: i32,
    /// Some servers close a connection a set time after its login.
    expires_at: Option<Instant>,
}

impl Address {
    pub fn new(host: &str, port: i32) -> Self {
        let is_ipv6 = host.contains(':');
        Self(if is_ipv6 { format!("[{host}]:{port}") } else { format!("{host}:{port}") })
    }

    fn host(&self) -> &str {
        self.0.rsplit_once(':').map_or(&*self.0, |(host, _)| host).trim_matches(['[', ']'])
    }
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let found: Vec<_> =
        CertificateDer::pem_slice_iter(config::read_text(path)?.as_bytes()).flatten().collect();
    ensure!(!found.is_empty(), "{} holds no certificate in PEM", path.display());
    Ok(found)
}

fn tls(settings: &config::Kafka) -> Result<TlsConnector> {
    let provider = rustls::crypto::aws_lc_rs::default_provider();
    let builder =
        ClientConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions()?;
    let builder = match &settings.ca {
        Some(ca) => {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(certificates(ca)?);
            builder.with_root_certificates(roots)
        }
        None => builder.with_platform_verifier()?,
    };
    let config = match (&settings.cert, &settings.key) {
        (Some(cert), Some(key)) => {
            let private = PrivateKeyDer::from_pem_slice(config::read_text(key)?.as_bytes())
                .with_context(|| format!("{} holds no private key in PEM", key.display()))?;
            builder.with_client_auth_cert(certificates(cert)?, private)?
        }
        _ => builder.with_no_client_auth(),
    };
    Ok(Arc::new(config).into())
}

impl Connection {
    /// Reads the password and the certificates anew.
    pub async fn open(settings: &config::Kafka, address: &Address) -> Result<Self> {
        let socket = TcpStream::connect(&address.0).await?;
        socket.set_nodelay(true)?;
        let stream = if settings.tls {
            let name = ServerName::try_from(address.host().to_owned())?;
            let secured = tls(settings)?.connect(name, socket).await;
            Either::Right(secured.context("TLS failed, so see the broker's `tls` and `ca`")?)
        } else {
            Either::Left(socket)
        };
        let frames = LengthDelimitedCodec::builder().max_frame_length(MAX_RESPONSE).new_framed(stream);
        let mut connection = Self { frames, versions: Vec::new(), last_correlation: 0, expires_at: None };
        connection.versions = connection.call(&ApiVersionsRequest::default()).await?.api_keys;
        if let Some(login) = &settings.login {
            let logged_in = connection.log_in(login).await;
            logged_in.context("the login failed, so see the broker's `sasl`, `user` and password")?;
        }
        Ok(connection)
    }

    pub fn has_expired(&self) -> bool {
        self.expires_at.is_some_and(|end| end <= Instant::now())
    }

    async fn log_in(&mut self, login: &Login) -> Result<()> {
        let mechanism = match login.mechanism {
            Sasl::Plain => "PLAIN",
            Sasl::ScramSha256 => "SCRAM-SHA-256",
            Sasl::ScramSha512 => "SCRAM-SHA-512",
        };
        let handshake = self.call(&SaslHandshakeRequest::default().with_mechanism(mechanism.into())).await?;
        ensure!(handshake.error_code == 0, "the server takes only {:?}", handshake.mechanisms);

        let password = login.password().map_err(anyhow::Error::msg)?;
        let client = SASLClient::new(SASLConfig::with_credentials(None, login.user.clone(), password)?);
        let mut session = client.start_suggested(&[Mechname::parse(mechanism.as_bytes())?])?;
        let mut message = Vec::new();
        let mut state = session.step(None, &mut message)?;
        while state.has_sent_message() {
            let request =
                SaslAuthenticateRequest::default().with_auth_bytes(std::mem::take(&mut message).into());
            let reply = self.call(&request).await?;
            if let Some(error) = reply.error_code.err() {
                bail!(error);
            }
            let lifetime = u64::try_from(reply.session_lifetime_ms).ok().filter(|millis| *millis > 0);
            self.expires_at =
                lifetime.and_then(|millis| Instant::now().checked_add(Duration::from_millis(millis / 2)));
            if state.is_finished() {
                break;
            }
            state = session.step(Some(&reply.auth_bytes), &mut message)?;
        }
        Ok(())
    }

    /// After an error, or if the call is dropped, the connection is of no more use.
    pub async fn call<R: Request>(&mut self, request: &R) -> Result<R::Response> {
        let supported = self.versions.iter().find(|known| known.api_key == R::KEY as i16);
        let version = R::NEWEST_VERSION.min(supported.map_or(i16::MAX, |known| known.max_version));
        self.last_correlation = self.last_correlation.wrapping_add(1);
        let header = RequestHeader::default()
            .with_request_api_key(R::KEY as i16)
            .with_request_api_version(version)
            .with_correlation_id(self.last_correlation)
            .with_client_id(Some("skep".into()));
        let mut frame = BytesMut::new();
        header.encode(&mut frame, R::header_version(version))?;
        request.encode(&mut frame, version).context("the server is too old")?;
        self.frames.send(frame.freeze()).await?;

        let closed = "it closed the connection, as it does if it wants TLS or a login";
        let mut reply = self.frames.next().await.context(closed)??.freeze();
        let header = ResponseHeader::decode(&mut reply, R::Response::header_version(version))?;
        ensure!(header.correlation_id == self.last_correlation, "it doesn't answer as Kafka does");
        R::Response::decode(&mut reply, version)
    }
}
