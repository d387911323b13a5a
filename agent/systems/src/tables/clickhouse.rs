//! ClickHouse's tables, through its HTTP interface.

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use async_trait::async_trait;
use lagline_core::ErrorClass;
use lagline_core::compare::Kind;
use percent_encoding::percent_decode_str;
use reqwest::{Response, Url};

use super::dialect::Dialect;
use super::shape::{Column, Shape, TableName};
use super::sql::{SqlServer, TakeRow, Texts, texts};
use crate::net;
use crate::net::tls::TlsFiles;
use crate::polling::{PollError, http};
use crate::util::scalar::Endpoint;

const DIALECT: Dialect = Dialect::ClickHouse;
const MAX_ROW_BYTES: usize = 64 << 20;

pub struct ClickHouse {
    endpoint: Endpoint,
    user: String,
    password: Option<String>,
    database: String,
    client: reqwest::Client,
}

impl ClickHouse {
    /// No message ever quotes the URI.
    pub fn new(uri: &str, timeout: Duration) -> anyhow::Result<ClickHouse> {
        let url = Url::parse(uri).ok().filter(|url| url.fragment().is_none() && !url.path().contains('@')).context(
            "expected clickhouse://USER:PASSWORD@HOST:PORT/DATABASE, with any special characters in the password \
            percent-encoded",
        )?;
        let (mut is_secure, mut tls) = (false, TlsFiles::default());
        for (key, value) in url.query_pairs() {
            match &*key {
                "secure" => is_secure = value.parse().ok().context("secure must be true or false")?,
                "ca_file" => tls.ca = Some((*value).into()),
                _ => bail!("the URI has an option other than secure and ca_file"),
            }
        }
        ensure!(is_secure || tls.ca.is_none(), "ca_file has no effect without secure=true");
        let (scheme, port) = if is_secure { ("https", 8443) } else { ("http", 8123) };
        let host = url.host_str().context("the URI names no host")?;
        let mut endpoint: Url = format!("{scheme}://{host}:{}", url.port().unwrap_or(port)).parse()?;
        // An error that comes after the first rows would otherwise be written among them.
        let limit = timeout.as_secs().max(1);
        let settings = "readonly=2&wait_end_of_query=1&max_threads=1&date_time_output_format=iso";
        endpoint.set_query(Some(&format!("{settings}&max_execution_time={limit}")));
        let (endpoint, decoded) =
            (Endpoint(endpoint), |text| percent_decode_str(text).decode_utf8_lossy().into_owned());
        let or_default = |text| Some(decoded(text)).filter(|text| !text.is_empty()).unwrap_or("default".to_owned());
        Ok(ClickHouse {
            user: or_default(url.username()),
            password: url.password().map(decoded),
            database: or_default(url.path().trim_matches('/')),
            client: net::client(&endpoint, &tls, timeout * 2, false)?,
            endpoint,
        })
    }

    pub fn database(&self) -> &str {
        &self.database
    }
}

#[async_trait]
impl SqlServer for ClickHouse {
    fn dialect(&self) -> Dialect {
        DIALECT
    }

    async fn query(&mut self, statement: &str, take: &mut TakeRow<'_>) -> anyhow::Result<()> {
        let request = self.client.post(self.endpoint.0.clone()).basic_auth(&self.user, self.password.as_ref());
        let mut response = http::send(request.body(format!("{statement} FORMAT TabSeparated"))).await?;
        ensure!(response.status().is_success(), explain(&response));
        let lost = || PollError::new(ErrorClass::Unreachable, "the connection to it was lost");
        let mut take_row = |line: &[u8]| {
            let cells: Vec<_> = line[..line.len() - 1].split(|byte| *byte == b'\t').map(unescape).collect();
            take(&mut cells.iter().map(Option::as_deref))
        };
        let mut lines = http::WholeLines::default();
        while let Some(piece) = response.chunk().await.map_err(|_| lost())? {
            lines.push(&piece, |whole| whole.split_inclusive(|byte| *byte == b'\n').try_for_each(&mut take_row))?;
            let long = || PollError::new(ErrorClass::Exhausted, "it has a row of over 64 MiB");
            ensure!(lines.rest().len() <= MAX_ROW_BYTES, long());
        }
        ensure!(lines.rest().is_empty(), lost());
        Ok(())
    }

    fn listing(&self) -> String {
        format!("SELECT database, name FROM system.tables WHERE database = {}", DIALECT.text(&self.database))
    }

    async fn describe(&mut self, table: &TableName) -> anyhow::Result<Option<Shape>> {
        let (database, name) = (DIALECT.text(&table.schema), DIALECT.text(&table.name));
        let query = format!(
            "SELECT name, type, (SELECT any(engine) FROM system.tables WHERE database = {database} AND name = {name})
            FROM system.columns WHERE database = {database} AND table = {name} ORDER BY position"
        );
        let rows: Vec<Texts<3>> = texts(self, &query).await?;
        let has_parts = rows.iter().any(|[.., engine]| engine.ends_with("MergeTree"));
        Ok(Some(Shape {
            from: DIALECT.table(table),
            columns: rows.iter().map(|[name, type_name, _]| column(name, type_name)).collect(),
            // A part never changes, and its name is never used again.
            version: has_parts.then(|| "(_part, _part_offset)".to_owned()),
            ..Shape::default()
        }))
    }
}

fn unescape(cell: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Some(cell).filter(|cell| *cell != br"\N")?.iter().copied();
    let escaped = |letter| match letter {
        b'0' => 0,
        b'b' => 8,
        b't' => b'\t',
        b'n' => b'\n',
        b'f' => 12,
        b'r' => b'\r',
        other => other,
    };
    let next = || bytes.next().and_then(|byte| if byte == b'\\' { bytes.next().map(escaped) } else { Some(byte) });
    Some(std::iter::from_fn(next).collect())
}

fn column(name: &str, declared: &str) -> Column {
    let plain = declared.trim_start_matches("LowCardinality(");
    let inner = plain.trim_start_matches("Nullable(");
    let mut words = inner.split(['(', ')', ',']);
    let (base, size) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    let (kind, zero) = match base.trim_end_matches(|letter: char| letter.is_ascii_digit()) {
        "Bool" => (Kind::Bool, "0"),
        "Int" | "UInt" => (Kind::Integer, "0"),
        "Decimal" => (Kind::Decimal, "0"),
        "Float" => (Kind::Float { is_single: base == "Float32" }, "0"),
        "FixedString" => (Kind::Fixed(size.parse().unwrap_or(0)), ""),
        "UUID" => (Kind::Uuid, "00000000-0000-0000-0000-000000000000"),
        "Date" => (Kind::Date, "1970-01-01"),
        "DateTime" => (Kind::Timestamp(size.parse().unwrap_or(0)), "1970-01-01"),
        "Array" => (Kind::Json { is_typed: true }, "[]"),
        "Map" | "Tuple" => (Kind::Json { is_typed: true }, "{}"),
        "JSON" => (Kind::Json { is_typed: true }, "{}"),
        _ => (Kind::Text, ""),
    };
    let select = match kind {
        Kind::Timestamp(_) => format!("toString({}, 'UTC')", DIALECT.name(name)),
        Kind::Json { .. } => format!("toJSONString({})", DIALECT.name(name)),
        _ => DIALECT.name(name),
    };
    let order = if base == "String" { Column::BY_BYTES.to_owned() } else { format!("clickhouse {base}") };
    let is_nullable = inner != plain;
    Column { is_nullable, null_as: Some(zero).filter(|_| !is_nullable), ..Column::new(name, kind, select, &order) }
}

fn explain(response: &Response) -> PollError {
    let code =
        response.headers().get("x-clickhouse-exception-code").and_then(|it| it.to_str().ok()?.parse::<u32>().ok());
    let Some(code) = code else {
        let message = "it does not answer as ClickHouse does; the port must be that of its HTTP interface";
        return http::refusal(response.status().as_u16(), ErrorClass::Config, message).of_server();
    };
    let (class, message) = match code {
        192..=194 | 516 => (ErrorClass::Denied, "it refused lagline's credentials"),
        497 => (ErrorClass::Denied, "lagline's user lacks SELECT on it"),
        164 => (ErrorClass::Config, "lagline's user may not set a timeout; give its profile `readonly = 2`"),
        47 | 60 | 81 => (ErrorClass::Missing, "a table or a column is not there, or no longer"),
        159 => (ErrorClass::Timeout, "a statement ran out of time; the table may not be sorted by its key"),
        241 => (ErrorClass::Exhausted, "a statement ran out of memory"),
        _ => (ErrorClass::Config, "it refused a statement; check the filters, and the types of the key"),
    };
    let error = PollError::new(class, format!("{message} ({code})")).with_code(code.to_string());
    PollError { is_of_server: matches!(code, 164 | 192..=194 | 516), ..error }
}
