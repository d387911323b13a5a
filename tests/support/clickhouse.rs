use tempfile::TempDir;

use super::*;

/// ClickHouse's real engine, behind a stand-in for its HTTP server.
pub struct ClickHouse {
    port: u16,
    _process: Process,
    _folder: TempDir,
}

impl ClickHouse {
    pub fn start() -> ClickHouse {
        let (folder, port) = (TempDir::new().unwrap(), free_port());
        let mut command = Command::new(required("LAGLINE_TEST_CHDB_PYTHON"));
        command.arg(project_file("tests/clients/clickhouse.py")).arg(port.to_string()).arg(folder.path());
        let process = Process::start(&mut command);
        eventually(true, || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
        ClickHouse { port, _process: process, _folder: folder }
    }

    pub fn uri(&self) -> String {
        format!("clickhouse://127.0.0.1:{}", self.port)
    }

    /// Each statement ends with a semicolon at the end of a line.
    #[track_caller]
    pub fn sql(&self, statements: &str) {
        for statement in statements.split(";\n") {
            let mut answer = http().post(format!("http://127.0.0.1:{}", self.port)).send(statement).unwrap();
            assert_eq!(answer.status(), 200, "{statement}: {:?}", answer.body_mut().read_to_string());
        }
    }
}
