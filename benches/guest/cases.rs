//! The latency of driver requests and of launches.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use belljar::desktop::{Desktop, DesktopOptions, LaunchOptions, Runtime};
use belljar::{Network, Policy};
use belljar_sys::windows::process;

use crate::fixture::{
    fake_wsb, get_last_staging_summary, long_timeout_options, run_in_subprocess,
    system_program_path, write_file,
};
use crate::table::{
    format_duration, measure_medians, print_comparison, print_measurement, print_table_header,
};
use crate::wsb::run_if_invoked_as_wsb;

const SUBPROCESS_FLAG: &str = "--subprocess";
const ROUND_COUNT: usize = 20;
const REQUESTS_PER_ROUND: usize = 100;
const IDLE_DURATION: Duration = Duration::from_millis(100);
const STAGED_FILE_COUNT: usize = 5000;

pub fn run_all() {
    run_if_invoked_as_wsb();
    if !std::env::args().any(|argument| argument == SUBPROCESS_FLAG) {
        print!("{}", run_in_subprocess(&[SUBPROCESS_FLAG]).unwrap());
        return;
    }
    let local = Desktop::create(Runtime::Local).unwrap();
    let _notepad = local.launch("notepad").unwrap();
    let guest = Desktop::create(long_timeout_options()).unwrap();
    print_table_header();
    measure_request_latency("over TCP", &guest, &local);
    measure_launches(&guest);
    drop(guest);

    let policy = Policy { network: Network::Blocked, ..Policy::default() };
    let guest = Desktop::create(DesktopOptions { policy, ..long_timeout_options() }).unwrap();
    measure_request_latency("through a folder", &guest, &local);
    measure_request_latency_after_idle(&guest, &local);
}

fn time_call<T>(call: impl FnOnce() -> T) -> Duration {
    let start_time = Instant::now();
    call();
    start_time.elapsed()
}

fn time_request(desktop: &Desktop) -> Duration {
    time_call(|| desktop.windows().unwrap())
}

fn list_process_ids() -> HashSet<u32> {
    process::list_processes().unwrap().iter().map(|process| process.id).collect()
}

/// `guest` and `local` have the same windows.
///
/// Each round has many requests, because the file transport polls at a high rate for a short time
/// after its last request, which would slow down the peer.
fn measure_request_latency(transport: &str, guest: &Desktop, local: &Desktop) {
    let run_round = |desktop| {
        let [median] = measure_medians(REQUESTS_PER_ROUND, [&mut || time_request(desktop)]);
        median
    };
    let run_rounds = |round_count| {
        measure_medians(round_count, [&mut || run_round(guest), &mut || run_round(local)])
    };
    let count_wsb_calls = || fake_wsb().calls_containing("").len();
    run_rounds(1);

    let process_ids_before = list_process_ids();
    let wsb_calls_before = count_wsb_calls();
    let [guest_duration, local_duration] = run_rounds(ROUND_COUNT);
    let running_count = list_process_ids().difference(&process_ids_before).count();
    let started_count = running_count + count_wsb_calls() - wsb_calls_before;

    let label = format!("A question, {transport}");
    print_comparison(&label, guest_duration, "`local`", local_duration, "1 ms more");
    let label = format!("Processes started by {} of them", ROUND_COUNT * REQUESTS_PER_ROUND);
    print_measurement(&label, started_count, "0");
}

fn measure_request_latency_after_idle(guest: &Desktop, local: &Desktop) {
    let sample = |desktop| {
        time_request(desktop);
        std::thread::sleep(IDLE_DURATION);
        time_request(desktop)
    };
    let [guest_duration, local_duration] =
        measure_medians(ROUND_COUNT, [&mut || sample(guest), &mut || sample(local)]);
    let idle_duration = format_duration(IDLE_DURATION);
    let label = format!("A question, through a folder that was quiet for {idle_duration}");
    print_comparison(&label, guest_duration, "`local`", local_duration, "");
}

fn measure_launches(guest: &Desktop) {
    for index in 1..STAGED_FILE_COUNT {
        write_file(&format!(r"app\{}\{index}.txt", index / 100), "text");
    }
    std::fs::copy(system_program_path("hostname.exe"), r"app\app.exe").unwrap();
    for (ordinal, target) in [("First", ""), ("Second", "none copied")] {
        let options = LaunchOptions::from(r"app\app.exe").window_timeout(Duration::ZERO);
        let duration = format_duration(time_call(|| guest.launch(options).unwrap()));
        let value = format!("{duration}; staged {}", get_last_staging_summary());
        print_measurement(&format!("{ordinal} launch of {STAGED_FILE_COUNT} files"), value, target);
    }
}
