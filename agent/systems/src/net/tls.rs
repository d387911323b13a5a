//! Certificates and keys, as a client's TLS settings.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, bail};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TlsFiles {
    pub ca: Option<PathBuf>,
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

impl TlsFiles {
    /// The system's roots cost memory, so they are loaded only `with_system_roots`.
    pub fn roots(&self, with_system_roots: bool) -> anyhow::Result<rustls::RootCertStore> {
        let mut roots = rustls::RootCertStore::empty();
        if with_system_roots {
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        }
        if let Some(path) = &self.ca {
            for certificate in certificates(path)? {
                roots.add(certificate).with_context(|| format!("{} holds a bad certificate", path.display()))?;
            }
        }
        Ok(roots)
    }

    pub fn client_config(&self, with_system_roots: bool) -> anyhow::Result<rustls::ClientConfig> {
        // The MongoDB driver has no other provider, and one is enough for the binary.
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let builder = rustls::ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        let builder = builder.with_root_certificates(self.roots(with_system_roots)?);
        match (&self.cert, &self.key) {
            (None, None) => Ok(builder.with_no_client_auth()),
            (Some(cert), Some(key)) => {
                let key = PrivateKeyDer::from_pem_file(key)
                    .with_context(|| format!("no PEM private key in {}", key.display()))?;
                builder
                    .with_client_auth_cert(certificates(cert)?, key)
                    .context("the client certificate and key do not fit")
            }
            _ => bail!("a client certificate and its key must be given together"),
        }
    }
}

fn certificates(path: &PathBuf) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let found = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let found = found.with_context(|| format!("cannot read certificates from {}", path.display()))?;
    anyhow::ensure!(!found.is_empty(), "no PEM certificate in {}", path.display());
    Ok(found)
}
