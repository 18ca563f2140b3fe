//! Requests that are too large or too slow.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use crate::harness::*;

fn begin(site: &Site, route: &str, framing: &str) -> TcpStream {
    let mut stream = TcpStream::connect(site.url.trim_start_matches("http://")).unwrap();
    write!(stream, "{route} HTTP/1.1\r\nHost: weir\r\nAuthorization: Bearer {}\r\n{framing}\r\n\r\n", site.token)
        .unwrap();
    stream.set_read_timeout(Some(std::time::Duration::from_secs(90))).unwrap();
    stream
}

/// All of it, since the server hangs up after refusing a body.
fn answer(stream: &TcpStream) -> String {
    BufReader::new(stream).lines().map_while(Result::ok).collect::<Vec<_>>().join("\n")
}

#[test]
fn a_body_that_is_too_large_is_refused_before_it_is_read_or_as_soon_as_it_shows() {
    let mut site = Site::on_shared_services();
    site.add_scheduler(&["--max-archive", "3MB"]);
    for route in ["POST /api/v1/projects", "POST /api/v1/projects/p/versions?create=true", "POST /api/v1/user-imports"]
    {
        assert_has(&answer(&begin(&site, route, "Content-Length: 99999999999")), "413 Payload Too Large");
        let mut endless = begin(&site, route, "Transfer-Encoding: chunked");
        let chunk = format!("10000\r\n{}\r\n", " ".repeat(0x10000));
        let taken = (0..4096).take_while(|_| endless.write_all(chunk.as_bytes()).is_ok()).count();
        assert!(taken < 1024, "{route} took {taken} chunks");
    }
    assert_eq!(site.get("projects"), json!([]));
}

#[test]
fn uploads_that_stall_are_given_up_and_hold_nobody_up() {
    let site = Site::fleet(1);
    let stalled = [(); 20].map(|()| {
        let mut stream = begin(&site, "POST /api/v1/projects/p/versions?create=true", "Content-Length: 100000");
        stream.write_all(b"PK").map(|()| stream).unwrap()
    });
    site.upload(&Project::new().quick("a"));
    site.cli("start p --wait").exits(0);
    stalled.iter().for_each(|stream| assert_has(&answer(stream), "the body came too slowly"));
    assert_eq!(site.get("projects/p")["version"], 1);
}

#[test]
fn every_page_size_has_a_limit() {
    let site = Site::fleet(0);
    let document = site.get("openapi.json");
    let mut checked = 0;
    for (path, methods) in document["paths"].as_object().unwrap() {
        for parameter in
            methods["get"]["parameters"].as_array().into_iter().flatten().filter(|found| found["name"] == "limit")
        {
            let path = path.replace("{id}", "1").replace(['{', '}'], "");
            for limit in [0, parameter["schema"]["maximum"].as_f64().unwrap() as i64 + 1] {
                let refusal = site.call("GET", &format!("{path}?limit={limit}"), "");
                assert_has(refusal.body()["detail"].as_str().unwrap(), "`limit` must be from 1 to");
            }
            checked += 1;
        }
    }
    assert!(checked > 10, "{checked}");
}
