//! TLS toward PostgreSQL, with as much checking as `sslmode` asks for.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use rustls::{
    CertificateError, DigitallySignedStruct, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
};
use tokio_postgres_rustls::MakeRustlsConnect;
use x509_cert::{
    Certificate, Version,
    der::{Decode, Encode},
    spki::SubjectPublicKeyInfoOwned,
};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

pub(super) struct Tls {
    pub checks_issuer: bool,
    pub checks_name: bool,
    /// Absent for the system's.
    pub roots: Option<PathBuf>,
    /// The files of the client's certificate and of its key.
    pub identity: Option<(PathBuf, PathBuf)>,
}

impl Tls {
    pub fn connector(&self) -> Result<MakeRustlsConnect> {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let issuer = self.checks_issuer.then(|| issuer_check(self.roots.as_deref(), provider.clone())).transpose()?;
        let builder = rustls::ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier { issuer, checks_name: self.checks_name, provider }));
        let Some((certificate, key)) = &self.identity else {
            return Ok(MakeRustlsConnect::new(builder.with_no_client_auth()));
        };
        let chain = CertificateDer::pem_file_iter(certificate).and_then(Iterator::collect);
        let chain = chain.map_err(|error| format!("its sslcert {}: {error}", certificate.display()))?;
        let key =
            PrivateKeyDer::from_pem_file(key).map_err(|error| format!("its sslkey {}: {error}", key.display()))?;
        let config =
            builder.with_client_auth_cert(chain, key).map_err(|error| format!("its sslcert and sslkey: {error}"))?;
        Ok(MakeRustlsConnect::new(config))
    }
}

fn issuer_check(roots: Option<&Path>, provider: Arc<CryptoProvider>) -> Result<Arc<dyn ServerCertVerifier>> {
    let Some(path) = roots else {
        return Ok(Arc::new(rustls_platform_verifier::Verifier::new(provider)?));
    };
    let unreadable = |error: &dyn std::fmt::Display| format!("its sslrootcert {}: {error}", path.display());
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

/// Rustls reads only version 3, and `openssl x509 -req` long made version 1. Where no issuer is checked, the
/// handshake needs no more of a certificate than its key.
fn key_of_version_1(certificate: &CertificateDer<'_>) -> Option<SubjectPublicKeyInfoOwned> {
    let content = Certificate::from_der(certificate).ok()?.tbs_certificate;
    (content.version == Version::V1).then_some(content.subject_public_key_info)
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
        let algorithms = &self.provider.signature_verification_algorithms;
        let Some(key) = key_of_version_1(by) else {
            return rustls::crypto::verify_tls12_signature(message, by, signed, algorithms);
        };
        let mut fitting =
            algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme).flat_map(|(_, all)| *all);
        let key = key.subject_public_key.raw_bytes();
        let is_signed = fitting.any(|algorithm| algorithm.verify_signature(key, message, signed.signature()).is_ok());
        is_signed.then(HandshakeSignatureValid::assertion).ok_or(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        by: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Checked<HandshakeSignatureValid> {
        let algorithms = &self.provider.signature_verification_algorithms;
        match key_of_version_1(by).and_then(|key| key.to_der().ok()) {
            Some(key) => rustls::crypto::verify_tls13_signature_with_raw_key(message, &key.into(), signed, algorithms),
            None => rustls::crypto::verify_tls13_signature(message, by, signed, algorithms),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
