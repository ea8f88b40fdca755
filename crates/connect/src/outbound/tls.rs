//! Whom TLS trusts. The system's certificates are loaded when first needed, and then shared.

use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;
use lettre::transport::smtp::{self, client::TlsParameters};
use parking_lot::Mutex;
use rustls::{
    ClientConfig, ConfigBuilder, RootCertStore, WantsVerifier,
    pki_types::{CertificateDer, pem::PemObject},
};
use rustls_platform_verifier::BuilderVerifierExt;

/// The mail library loads the certificates anew for each host, so only the latest hosts' are kept.
const MAIL_HOSTS: usize = 16;

#[derive(Default)]
pub(super) struct Trust {
    http: OnceLock<ClientConfig>,
    mail: Mutex<IndexMap<String, TlsParameters>>,
}

impl Trust {
    pub fn only(pem: &[u8]) -> anyhow::Result<Self> {
        let mut roots = RootCertStore::empty();
        for certificate in CertificateDer::pem_slice_iter(pem) {
            roots.add(certificate?)?;
        }
        let config = offering_http(start()?.with_root_certificates(roots).with_no_client_auth());
        Ok(Self { http: config.into(), ..Self::default() })
    }

    pub fn for_http(&self) -> Result<&ClientConfig, String> {
        if let Some(config) = self.http.get() {
            return Ok(config);
        }
        let loaded = start().and_then(BuilderVerifierExt::with_platform_verifier).map_err(|error| error.to_string())?;
        Ok(self.http.get_or_init(|| offering_http(loaded.with_no_client_auth())))
    }

    pub fn for_mail(&self, host: &str) -> Result<TlsParameters, smtp::Error> {
        let known = self.mail.lock().get(host).cloned();
        let tls = known.map_or_else(|| TlsParameters::new(host.into()), Ok)?;
        let mut latest = self.mail.lock();
        latest.shift_insert(0, host.into(), tls.clone());
        latest.truncate(MAIL_HOSTS);
        Ok(tls)
    }
}

fn start() -> Result<ConfigBuilder<ClientConfig, WantsVerifier>, rustls::Error> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()
}

fn offering_http(mut config: ClientConfig) -> ClientConfig {
    config.alpn_protocols = vec![b"http/1.1".into()];
    config
}
