//! A mail server and a web server on loopback, which keep what they are sent.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Result, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use super::wait_for;

pub struct Receiver<T> {
    pub url: String,
    received: Arc<Mutex<Vec<T>>>,
}

impl<T: Clone + Send + 'static> Receiver<T> {
    fn listen(
        scheme: &str,
        host: &str,
        serve: impl Fn(BufReader<TcpStream>, &Mutex<Vec<T>>) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind((host, 0)).unwrap();
        let this = Self { url: format!("{scheme}://{}", listener.local_addr().unwrap()), received: Arc::default() };
        let shared = Arc::new((serve, this.received.clone()));
        std::thread::spawn(move || {
            for (stream, shared) in listener.incoming().flatten().zip(std::iter::repeat(shared)) {
                std::thread::spawn(move || shared.0(BufReader::new(stream), &shared.1));
            }
        });
        this
    }

    pub fn all(&self) -> Vec<T> {
        self.received.lock().unwrap().clone()
    }

    /// All that has come, once that is at least `count`.
    #[track_caller]
    pub fn wait_for(&self, count: usize) -> Vec<T> {
        wait_for(&format!("{count} messages"), || Some(self.all()).filter(|all| all.len() >= count))
    }
}

fn read_line(stream: &mut impl BufRead) -> Result<String> {
    stream.lines().next().unwrap_or(Err(std::io::ErrorKind::UnexpectedEof.into()))
}

#[derive(Clone, Debug)]
pub struct Mail {
    pub recipient: String,
    pub subject: String,
    pub text: String,
    pub html: String,
    pub header_names: Vec<String>,
}

impl Receiver<Mail> {
    /// It knows no `nobody@`, and puts each `busy@` off once.
    pub fn smtp() -> Self {
        let put_off = Mutex::new(std::collections::HashSet::new());
        Self::listen("smtp", "127.0.0.1", move |mut stream, received| {
            let (mut answer, mut recipient) = ("220 ready", String::new());
            loop {
                stream.get_mut().write_all(format!("{answer}\r\n").as_bytes())?;
                let line = read_line(&mut stream)?;
                answer = "250 taken";
                if let Some(address) = line.strip_prefix("RCPT TO:") {
                    recipient = address.trim_matches(['<', '>']).into();
                    if recipient.starts_with("nobody@") {
                        answer = "550 no such user";
                    } else if recipient.starts_with("busy@") && put_off.lock().unwrap().insert(recipient.clone()) {
                        answer = "451 try later";
                    }
                } else if line == "DATA" {
                    stream.get_mut().write_all(b"354 go on\r\n")?;
                    let lines = (&mut stream).lines().map_while(Result::ok).take_while(|line| line != ".");
                    let raw: String =
                        lines.map(|line| format!("{}\r\n", line.strip_prefix('.').unwrap_or(&line))).collect();
                    let message = mail_parser::MessageParser::default().parse(&raw).unwrap();
                    received.lock().unwrap().push(Mail {
                        recipient: recipient.clone(),
                        subject: message.subject().unwrap().into(),
                        text: message.body_text(0).unwrap().into(),
                        html: message.body_html(0).unwrap().into(),
                        header_names: message.headers().iter().map(|header| header.name().to_lowercase()).collect(),
                    });
                } else if line == "QUIT" {
                    return stream.get_mut().write_all(b"221 bye\r\n");
                }
            }
        })
    }
}

#[derive(Clone, Debug)]
pub struct Call {
    /// The method and the target, as in `GET /a?b=c`.
    pub line: String,
    pub headers: HashMap<String, String>,
    pub body: String,
}

impl Receiver<Call> {
    /// `answer` is given the number of earlier calls, and returns a status with any headers. `None` never answers.
    pub fn http(host: &str, answer: impl Fn(usize) -> Option<String> + Send + Sync + 'static) -> Self {
        Self::listen("http", host, move |mut stream, received| {
            let line = read_line(&mut stream)?.replace(" HTTP/1.1", "");
            let mut headers = HashMap::new();
            while let Some((name, value)) = read_line(&mut stream)?.split_once(": ") {
                headers.insert(name.to_lowercase(), value.to_owned());
            }
            let mut body = String::new();
            let length = headers.get("content-length").map_or(0, |length| length.parse().unwrap());
            (&mut stream).take(length).read_to_string(&mut body)?;
            let mut received = received.lock().unwrap();
            let answer = answer(received.len());
            received.push(Call { line, headers, body });
            drop(received);
            match answer {
                Some(head) => write!(stream.get_mut(), "HTTP/1.1 {head}\r\ncontent-length: 0\r\n\r\n"),
                None => stream.read_to_end(&mut Vec::new()).map(drop),
            }
        })
    }

    pub fn willing() -> Self {
        Self::http("127.0.0.1", |_| Some("200 OK".into()))
    }
}
