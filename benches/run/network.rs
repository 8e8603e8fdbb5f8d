//! Compares the proxy with a direct connection over the loopback interface.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::{Duration, Instant};

use crate::support::BenchEnvironment;
use crate::support::table::{measure_medians, print_comparison};

/// The first argument of this benchmark when it runs as the client.
const CLIENT_FLAG: &str = "--client";
/// The client mode that sends `CONNECT` to the address in `http_proxy`.
const USE_PROXY: &str = "use-proxy";
/// The client mode that connects to the server's address.
const IGNORE_PROXY: &str = "ignore-proxy";
const BLOCK_BYTES: usize = 1 << 20;
const DOWNLOAD_BLOCK_COUNT: u16 = 2048;
const CONNECTION_COUNT: u32 = 500;

pub fn measure_proxy() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || serve_blocks(&listener));
    let environment = BenchEnvironment::new();
    environment.run_shell("", "mkdir app");
    let bench_path = std::env::current_exe().unwrap();
    let in_box = format!("$BELLJAR --no-checkpoint --net-allow {address}");

    for (workload, label, target) in
        [("download", "2 GiB", "1.43"), ("connect", "A connection", "1 ms more")]
    {
        let time_client = |wrapper: &str, mode: &str| {
            let client = bench_path.display();
            let script = format!("{wrapper} '{client}' {CLIENT_FLAG} {address} {mode} {workload}");
            Duration::from_nanos(environment.run_shell("app", &script).parse().unwrap())
        };
        let mut sample_direct = || time_client("", IGNORE_PROXY);
        let mut sample_explicit = || time_client(&in_box, USE_PROXY);
        let mut sample_transparent = || time_client(&in_box, IGNORE_PROXY);
        let [direct, explicit, transparent] =
            measure_medians(9, [&mut sample_direct, &mut sample_explicit, &mut sample_transparent]);
        for (mode, duration) in
            [("by the proxy variables", explicit), ("ignoring them", transparent)]
        {
            print_comparison(&format!("{label}, {mode}"), duration, "direct", direct, target);
        }
    }
}

/// Sends each client one byte, followed by the number of blocks that the client requested.
fn serve_blocks(listener: &TcpListener) {
    let block = vec![1; BLOCK_BYTES];
    for client in listener.incoming() {
        let mut client = client.unwrap();
        let mut block_count = [0; 2];
        client.read_exact(&mut block_count).unwrap();
        client.write_all(&[1]).unwrap();
        for _ in 0..u16::from_be_bytes(block_count) {
            client.write_all(&block).unwrap();
        }
    }
}

/// If this process is the client, prints the nanoseconds per connection of its workload and exits.
pub fn run_client_if_requested() {
    let arguments: Vec<_> = std::env::args().collect();
    let [_, flag, address, mode, workload] = &arguments[..] else { return };
    if flag != CLIENT_FLAG {
        return;
    }
    let proxy_url = std::env::var("http_proxy").ok().filter(|_| mode == USE_PROXY);
    let proxy_address = proxy_url.as_deref().map(|url| url.trim_start_matches("http://"));
    let (connection_count, block_count) =
        if workload == "download" { (1, DOWNLOAD_BLOCK_COUNT) } else { (CONNECTION_COUNT, 0) };
    let mut buffer = vec![0; BLOCK_BYTES];

    let start_time = Instant::now();
    for _ in 0..connection_count {
        download_blocks(address, proxy_address, block_count, &mut buffer);
    }
    println!("{}", (start_time.elapsed() / connection_count).as_nanos());
    std::process::exit(0);
}

fn download_blocks(
    address: &str,
    proxy_address: Option<&str>,
    block_count: u16,
    buffer: &mut [u8],
) {
    let mut stream = TcpStream::connect(proxy_address.unwrap_or(address)).unwrap();
    if proxy_address.is_some() {
        stream.write_all(format!("CONNECT {address} HTTP/1.1\r\n\r\n").as_bytes()).unwrap();
        let length = stream.read(buffer).unwrap();
        assert!(buffer[..length].starts_with(b"HTTP/1.1 200"));
    }
    stream.write_all(&block_count.to_be_bytes()).unwrap();
    let mut total_bytes = 0;
    while let Ok(length @ 1..) = stream.read(buffer) {
        total_bytes += length;
    }
    assert_eq!(total_bytes, 1 + usize::from(block_count) * BLOCK_BYTES);
}
