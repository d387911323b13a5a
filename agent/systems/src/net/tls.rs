//! Certificates and keys, as the TLS settings of a client or of the agent's listeners.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail};
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{DigitallySignedStruct, SignatureScheme};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::io::{AsyncRead, AsyncWrite};

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListenerTls {
    /// A PEM certificate, followed by any intermediate ones. With it, HTTP and SQL are served [only over TLS](interface.md#tls).
    #[schemars(extend("format" = "file"))]
    pub cert_file: PathBuf,
    /// The private key of `cert_file`.
    #[schemars(extend("format" = "file"))]
    pub key_file: PathBuf,
}

/// A connection, encrypted or not.
pub trait Stream: AsyncRead + AsyncWrite + Send + Sync + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Stream for T {}

/// The certificate and the key that the listeners answer with.
#[derive(Clone, Debug)]
pub struct Identity(Arc<rustls::ServerConfig>);

impl Identity {
    pub fn read(ListenerTls { cert_file, key_file }: &ListenerTls) -> anyhow::Result<Identity> {
        let builder = rustls::ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
        let config =
            builder
                .with_no_client_auth()
                .with_single_cert(certificates(cert_file)?, private_key(key_file)?)
                .with_context(|| format!("{} and {} are not a usable pair", cert_file.display(), key_file.display()))?;
        Ok(Identity(Arc::new(config)))
    }

    /// It waits for as long as the client likes, so the caller must set a deadline.
    pub async fn handshake(self, stream: impl Stream + 'static) -> std::io::Result<Box<dyn Stream>> {
        Ok(Box::new(tokio_rustls::TlsAcceptor::from(self.0).accept(stream).await?))
    }
}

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
        let builder = rustls::ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
        let builder = builder.with_root_certificates(self.roots(with_system_roots)?);
        match (&self.cert, &self.key) {
            (None, None) => Ok(builder.with_no_client_auth()),
            (Some(cert), Some(key)) => builder
                .with_client_auth_cert(certificates(cert)?, private_key(key)?)
                .context("the client certificate and key do not fit"),
            _ => bail!("a client certificate and its key must be given together"),
        }
    }

    /// For servers that were found under `name`, and are called by their addresses.
    pub fn client_config_for(&self, name: &str) -> anyhow::Result<rustls::ClientConfig> {
        let chain = WebPkiServerVerifier::builder_with_provider(self.roots(true)?.into(), provider()).build()?;
        let verifier = NameVerifier { name: ServerName::try_from(name)?.to_owned(), chain };
        let mut config = self.client_config(false)?;
        config.dangerous().set_certificate_verifier(Arc::new(verifier));
        Ok(config)
    }
}

/// Makes every usual check, but for its own name in place of the one that was called.
#[derive(Debug)]
struct NameVerifier {
    name: ServerName<'static>,
    chain: Arc<WebPkiServerVerifier>,
}

impl ServerCertVerifier for NameVerifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        others: &[CertificateDer<'_>],
        _address: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        self.chain.verify_server_cert(leaf, others, &self.name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chain.verify_tls12_signature(message, leaf, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chain.verify_tls13_signature(message, leaf, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chain.supported_verify_schemes()
    }
}

/// The MongoDB driver has no other provider, and one is enough for the binary.
fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}

/// The parser's message is left out, since it can quote the key.
fn private_key(path: &Path) -> anyhow::Result<PrivateKeyDer<'static>> {
    let pem = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    PrivateKeyDer::from_pem_slice(&pem).ok().with_context(|| format!("no PEM private key in {}", path.display()))
}

fn certificates(path: &PathBuf) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let found = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let found = found.with_context(|| format!("cannot read certificates from {}", path.display()))?;
    anyhow::ensure!(!found.is_empty(), "no PEM certificate in {}", path.display());
    Ok(found)
}
