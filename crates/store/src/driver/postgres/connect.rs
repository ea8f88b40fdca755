//! Reads a PostgreSQL URL. `sslmode` and `sslrootcert` mean what they mean to libpq.

use std::{path::Path, sync::Arc, time::Duration};

use rustls::{
    CertificateError, DigitallySignedStruct, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::CryptoProvider,
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{Error, Result};

#[derive(Clone)]
pub(super) struct Target {
    pub config: tokio_postgres::Config,
    pub tls: MakeRustlsConnect,
    /// Behind a transaction pooler: no named statements and no LISTEN.
    pub is_pooled: bool,
}

impl Target {
    pub fn parse(url: &str, base: &Path) -> Result<Self> {
        let (address, query) = url.split_once('?').unwrap_or((url, ""));
        let mut parameters: Vec<_> = query.split('&').filter(|pair| !pair.is_empty()).collect();
        let mut take = |name: &str| {
            let taken = parameters.extract_if(.., |pair| pair.split('=').next() == Some(name)).last()?;
            Some(percent_encoding::percent_decode_str(taken.split_once('=')?.1).decode_utf8_lossy().into_owned())
        };
        let (mode, roots, is_pooled) =
            (take("sslmode"), take("sslrootcert"), take("pgbouncer").is_some_and(|flag| flag == "true"));
        let mode =
            mode.unwrap_or_else(|| if roots.as_deref() == Some("system") { "verify-full" } else { "prefer" }.into());
        let (ssl_mode, checks_issuer, checks_name) = match mode.to_lowercase().as_str() {
            "disable" => (SslMode::Disable, false, false),
            "allow" | "prefer" => (SslMode::Prefer, roots.is_some(), false),
            "require" => (SslMode::Require, roots.is_some(), false),
            "verify-ca" => (SslMode::Require, true, false),
            "verify-full" => (SslMode::Require, true, true),
            _ => return Err(unusable("its sslmode must be disable, allow, prefer, require, verify-ca or verify-full")),
        };

        let mut config =
            format!("{address}?{}", parameters.join("&")).parse::<tokio_postgres::Config>().map_err(|error| {
                unusable(std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string))
            })?;
        config.ssl_mode(ssl_mode).keepalives_idle(Duration::from_secs(15));
        if config.get_application_name().is_none() {
            config.application_name("visto");
        }

        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let roots = roots.filter(|roots| roots != "system").map(|roots| base.join(roots));
        let issuer = checks_issuer.then(|| issuer_check(roots.as_deref(), provider.clone())).transpose()?;
        let tls = rustls::ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()
            .map_err(unusable)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier { issuer, checks_name, provider }))
            .with_no_client_auth();
        Ok(Self { config, tls: MakeRustlsConnect::new(tls), is_pooled })
    }
}

fn unusable(problem: impl std::fmt::Display) -> Error {
    Error::Unusable(format!("the PostgreSQL URL cannot be used: {problem}"))
}

fn issuer_check(roots: Option<&Path>, provider: Arc<CryptoProvider>) -> Result<Arc<dyn ServerCertVerifier>> {
    let Some(path) = roots else {
        return Ok(Arc::new(rustls_platform_verifier::Verifier::new(provider).map_err(unusable)?));
    };
    let unreadable = |error: &dyn std::fmt::Display| unusable(format!("its sslrootcert {}: {error}", path.display()));
    let mut store = rustls::RootCertStore::empty();
    for certificate in CertificateDer::pem_file_iter(path).map_err(|error| unreadable(&error))? {
        store.add(certificate.map_err(|error| unreadable(&error))?).map_err(|error| unreadable(&error))?;
    }
    let verifier = rustls::client::WebPkiServerVerifier::builder_with_provider(Arc::new(store), provider).build();
    Ok(verifier.map_err(|error| unreadable(&error))?)
}

/// Checks as much of the server's certificate as `sslmode` asks for.
#[derive(Debug)]
struct Verifier {
    issuer: Option<Arc<dyn ServerCertVerifier>>,
    checks_name: bool,
    provider: Arc<CryptoProvider>,
}

type Checked<T> = std::result::Result<T, rustls::Error>;

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Checked<ServerCertVerified> {
        match self.issuer.as_ref().map(|issuer| issuer.verify_server_cert(certificate, intermediates, name, ocsp, now))
        {
            // The name is checked last, so this error means that the chain was good.
            Some(Err(rustls::Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            ))) if !self.checks_name => Ok(ServerCertVerified::assertion()),
            Some(result) => result,
            None => Ok(ServerCertVerified::assertion()),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        by: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Checked<HandshakeSignatureValid> {
        rustls::crypto::verify_tls12_signature(message, by, signed, &self.provider.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        by: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Checked<HandshakeSignatureValid> {
        rustls::crypto::verify_tls13_signature(message, by, signed, &self.provider.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
