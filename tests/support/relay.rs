//! A fixed address for a stand-in, whose own changes from run to run. Saved state names the servers that it is of.

use std::thread::JoinHandle;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;

use super::eventually;

/// Passes a loopback port's connections on, and frees the port when it is dropped.
pub struct Relay(Option<(oneshot::Sender<()>, JoinHandle<()>)>);

impl Relay {
    /// `target` is an address, or a URL without a path.
    pub fn start(port: u16, target: &str) -> Relay {
        let target = target.trim_start_matches("http://").to_owned();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
        // A child that another test is starting holds a copy of the last listener for a moment.
        let mut listener = None;
        eventually(Ok(port), || {
            let bound = runtime.block_on(TcpListener::bind(("127.0.0.1", port)));
            listener = Some(bound.map_err(|error| error.kind())?);
            Ok::<u16, std::io::ErrorKind>(port)
        });
        runtime.spawn(pass_on(listener.unwrap(), target));
        let (stop, stopped) = oneshot::channel();
        Relay(Some((stop, std::thread::spawn(move || _ = runtime.block_on(stopped)))))
    }
}

async fn pass_on(listener: TcpListener, target: String) {
    while let Ok((mut client, _)) = listener.accept().await {
        let mut server = TcpStream::connect(&target).await.unwrap();
        tokio::spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut server).await });
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        let (stop, thread) = self.0.take().unwrap();
        drop(stop);
        thread.join().unwrap();
    }
}
