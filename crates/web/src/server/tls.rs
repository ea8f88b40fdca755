//! The server's own TLS.

use std::{path::Path, sync::Arc, time::Duration};

use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tokio_util::either::Either;
use visto_core::Timestamp;
use x509_cert::der::Decode;

const HANDSHAKE_TIME: Duration = Duration::from_secs(10);

/// A certificate chain with its key.
#[derive(Clone)]
pub struct Tls {
    acceptor: TlsAcceptor,
    pub expires_at: Timestamp,
}

/// Which file is at fault, with the rest of a sentence that starts with its setting.
pub enum TlsError {
    Certificate(String),
    Key(String),
}

impl Tls {
    pub fn load(certificate: &Path, key: &Path) -> Result<Self, TlsError> {
        let bad_chain = |why| TlsError::Certificate(format!("must name a PEM file with the certificate first: {why}"));
        let chain = read(certificate).map_err(bad_chain)?;
        let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&chain).collect();
        let chain = chain.map_err(|error| bad_chain(error.to_string()))?;
        let first = chain.first().ok_or_else(|| bad_chain("it holds none".into()))?;
        let expires_at = Self::expiry_of(first).map_err(bad_chain)?;

        let bad_key = |why| TlsError::Key(format!("must name a PEM file with an unencrypted private key: {why}"));
        // The parser's errors quote the file.
        let key = PrivateKeyDer::from_pem_slice(&read(key).map_err(bad_key)?);
        let key = key.map_err(|_| bad_key("it holds none".into()))?;
        let config = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
            .with_safe_default_protocol_versions()
            .and_then(|config| config.with_no_client_auth().with_single_cert(chain, key));
        let mut config =
            config.map_err(|error| TlsError::Key(format!("must be the certificate's own key: {error}")))?;
        config.alpn_protocols = vec![b"http/1.1".into()];
        Ok(Self { acceptor: Arc::new(config).into(), expires_at })
    }

    /// When a certificate in DER form expires.
    pub fn expiry_of(certificate: &[u8]) -> Result<Timestamp, String> {
        let certificate = x509_cert::Certificate::from_der(certificate).map_err(|error| error.to_string())?;
        Ok(Timestamp(certificate.tbs_certificate.validity.not_after.to_unix_duration().as_millis() as i64))
    }
}

fn read(file: &Path) -> Result<Vec<u8>, String> {
    let text = std::fs::read_to_string(file).map_err(|error| format!("{}: {error}", file.display()))?;
    Ok(text.trim_start_matches('\u{feff}').into())
}

/// Nothing if the handshake fails or stalls. The boxes keep a plain connection from carrying room for TLS.
pub(super) async fn open(stream: TcpStream, tls: Option<Tls>) -> Option<Either<TcpStream, Box<TlsStream<TcpStream>>>> {
    let Some(tls) = tls else { return Some(Either::Left(stream)) };
    let handshake = Box::pin(tokio::time::timeout(HANDSHAKE_TIME, tls.acceptor.accept(stream)));
    Some(Either::Right(Box::new(handshake.await.ok()?.ok()?)))
}
