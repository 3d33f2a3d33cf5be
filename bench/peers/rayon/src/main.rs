//! Runs Rayon peers for the harness. harness/remote.c describes the messages.

mod peers;

use std::hint::black_box;
use std::io::{self, BufRead, Read, Write};
use std::time::Instant;

/// As bench_job, without the input arrays. A peer's result is the first 64 bits of `out`.
pub struct Job {
    pub n: u64,
    pub variant: i64,
    pub args: Vec<i64>,
}

fn main() -> io::Result<()> {
    let (mut requests, mut responses) = (io::stdin().lock(), io::stdout().lock());
    let mut pool = None;
    let mut line = String::new();
    while requests.read_line(&mut line)? > 0 {
        let fields: Vec<&str> = line.split_whitespace().collect();
        let parse_field = |i: usize| fields[i].parse::<i64>().expect("an integer");
        let (call_count, copy_count, has_inputs, threads) = (parse_field(1), parse_field(2), parse_field(3), parse_field(4));
        let unused_input = (parse_field(7) + parse_field(9)) * copy_count * has_inputs;
        io::copy(&mut requests.by_ref().take(unused_input as u64), &mut io::sink())?;

        let job = Job { n: parse_field(5) as u64, variant: parse_field(12), args: (13..17).map(parse_field).collect() };
        let peer = peers::find_peer(fields[0]);
        // A positive variant overrides the thread count.
        let threads = if job.variant > 0 { job.variant } else { threads } as usize;
        if pool.as_ref().map(rayon::ThreadPool::current_num_threads) != Some(threads) {
            pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().ok();
        }
        let (mut result, start) = (0, Instant::now());
        for _ in 0..call_count {
            result = peer(pool.as_ref().expect("a pool"), black_box(&job));
        }
        writeln!(responses, "{}", start.elapsed().as_nanos())?;

        let mut out = result.to_ne_bytes().to_vec();
        out.resize(parse_field(11) as usize, 0);
        responses.write_all(&out.repeat(copy_count as usize))?;
        responses.flush()?;
        line.clear();
    }
    Ok(())
}
