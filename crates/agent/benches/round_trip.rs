//! The agent's latency compared with plain TCP on the same loopback, and its throughput.

#[path = "../../../benches/support/table.rs"]
mod table;

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use belljar_agent::{
    AuthenticatingListener, Connection, HELPER_FLAG, Job, JobEvent, JobHandle, Token,
    run_job_leader_if_requested, serve_forever,
};

use self::table::{measure_medians, print_comparison, print_measurement, print_table_header};

const SAMPLE_COUNT: usize = 30;
const ROUND_TRIPS_PER_SAMPLE: u32 = 500;
const STREAM_MIB: usize = 256;

/// Performs one round trip.
type RoundTrip = Box<dyn FnMut() -> io::Result<()>>;

fn main() -> io::Result<()> {
    let arguments: Vec<_> = std::env::args_os().collect();
    run_job_leader_if_requested(&arguments);
    if arguments.get(1).is_some_and(|flag| flag == HELPER_FLAG) {
        return copy_unbuffered(io::stdin(), io::stdout());
    }
    let token = Token::generate()?;
    let listener = AuthenticatingListener::bind_loopback(token.clone())?;
    let address = listener.address();
    thread::spawn(move || serve_forever(&listener, |error| eprintln!("{error}")));
    let connect = || Connection::connect(address, &token);
    let start_echo_job =
        || connect()?.start_job(&Job::Helper(Vec::new())).map_err(io::Error::other);

    print_table_header();
    let mut connection = connect()?;
    let ping = Box::new(move || connection.ping());
    let baseline = start_tcp_baseline(|stream| copy_unbuffered(&stream, &stream))?;
    compare_latency("A round trip", baseline, ping);

    let mut job = start_echo_job()?;
    let mut input = job.input();
    let echo_byte = Box::new(move || {
        input.write_all(b"k")?;
        job.next_event()?;
        Ok(())
    });
    compare_latency("Through a child that echoes", start_tcp_baseline(relay_to_child)?, echo_byte);

    let mib_per_second = measure_throughput(start_echo_job()?)?;
    print_measurement("A stream there and back", format_args!("{mib_per_second:.0} MiB/s"), "");
    Ok(())
}

fn compare_latency(label: &str, mut baseline: RoundTrip, mut agent: RoundTrip) {
    let [baseline_time, agent_time] = measure_medians(
        SAMPLE_COUNT,
        [&mut || measure_latency(&mut baseline), &mut || measure_latency(&mut agent)],
    );
    print_comparison(label, agent_time, "plain TCP", baseline_time, "2");
}

fn measure_latency(round_trip: &mut RoundTrip) -> Duration {
    let start_time = Instant::now();
    for _ in 0..ROUND_TRIPS_PER_SAMPLE {
        round_trip().unwrap();
    }
    start_time.elapsed() / ROUND_TRIPS_PER_SAMPLE
}

/// Returns the rate, in MiB/s, at which `echo_job` returns its input.
fn measure_throughput(mut echo_job: JobHandle) -> io::Result<f64> {
    let mut input = echo_job.input();
    let start_time = Instant::now();
    thread::spawn(move || {
        input.write_all(&vec![0; STREAM_MIB << 20])?;
        input.close_stdin()
    });
    while !matches!(echo_job.next_event()?, JobEvent::Exited(_)) {}
    Ok(STREAM_MIB as f64 / start_time.elapsed().as_secs_f64())
}

/// Runs `serve_stream` on a thread, and returns a round trip of one byte to it.
fn start_tcp_baseline(serve_stream: fn(TcpStream) -> io::Result<()>) -> io::Result<RoundTrip> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let mut client = TcpStream::connect(listener.local_addr()?)?;
    let (server, _) = listener.accept()?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    thread::spawn(move || serve_stream(server));
    Ok(Box::new(move || {
        client.write_all(b"k")?;
        client.read_exact(&mut [0])
    }))
}

fn relay_to_child(stream: TcpStream) -> io::Result<()> {
    let mut command = Command::new(std::env::current_exe()?);
    let mut child =
        command.arg(HELPER_FLAG).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let stdin = child.stdin.take().expect("stdin is piped");
    let stdout = child.stdout.take().expect("stdout is piped");
    thread::scope(|scope| {
        scope.spawn(|| copy_unbuffered(stdout, &stream));
        copy_unbuffered(&stream, stdin)
    })?;
    child.wait()?;
    Ok(())
}

fn copy_unbuffered(mut source: impl Read, mut destination: impl Write) -> io::Result<()> {
    let mut chunk = vec![0; 32 << 10];
    while let length @ 1.. = source.read(&mut chunk)? {
        destination.write_all(&chunk[..length])?;
        destination.flush()?;
    }
    Ok(())
}
