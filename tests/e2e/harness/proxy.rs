//! A relay on loopback, in front of one of the tests' own services, whose connections can be cut.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

struct Connection {
    ends: [TcpStream; 2],
    is_swallowing: AtomicBool,
}

pub struct Proxy {
    /// The service's URL, through this relay.
    pub url: String,
    connections: Arc<Mutex<Vec<Arc<Connection>>>>,
}

impl Proxy {
    pub fn before(url: &str) -> Self {
        let service = url.split_once('@').unwrap().1.split('/').next().unwrap().to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self {
            url: url.replace(&service, &listener.local_addr().unwrap().to_string()),
            connections: Arc::default(),
        };
        let connections = proxy.connections.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(&service) else { continue };
                let connection = Arc::new(Connection { ends: [client, server], is_swallowing: false.into() });
                connections.lock().unwrap().push(connection.clone());
                for from in 0..2 {
                    let connection = connection.clone();
                    std::thread::spawn(move || connection.relay(from));
                }
            }
        });
        proxy
    }

    /// Both ends of each open connection see it close.
    pub fn cut(&self) {
        self.connections.lock().unwrap().drain(..).for_each(|connection| connection.close());
    }

    /// Each open connection stays open, and nothing more gets through it. New ones work.
    pub fn swallow(&self) {
        self.connections
            .lock()
            .unwrap()
            .iter()
            .for_each(|connection| connection.is_swallowing.store(true, Ordering::Relaxed));
    }
}

impl Connection {
    fn relay(&self, from: usize) {
        let _ = self.ends[from].set_nodelay(true);
        let mut buffer = vec![0; 64 << 10];
        while let Ok(count @ 1..) = (&self.ends[from]).read(&mut buffer) {
            if !self.is_swallowing.load(Ordering::Relaxed)
                && (&self.ends[1 - from]).write_all(&buffer[..count]).is_err()
            {
                break;
            }
        }
        if !self.is_swallowing.load(Ordering::Relaxed) {
            self.close();
        }
    }

    fn close(&self) {
        self.ends.iter().for_each(|end| drop(end.shutdown(Shutdown::Both)));
    }
}
