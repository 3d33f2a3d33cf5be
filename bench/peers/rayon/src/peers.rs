use crate::Job;
use rayon::ThreadPool;

pub fn find_peer(name: &str) -> fn(&ThreadPool, &Job) -> u64 {
    match name {
        "fib" => |pool, job| pool.install(|| fib(job.n)),
        "count_queens" => |pool, job| {
            let all = (1 << job.n) - 1;
            pool.install(|| queens(all, 0, 0, all))
        },
        "walk_unbalanced" => |pool, job| pool.install(|| unbalanced(job.n, 1)),
        _ => panic!("unknown Rayon peer: {name}"),
    }
}

fn fib(n: u64) -> u64 {
    if n < 2 {
        return n;
    }
    let (a, b) = rayon::join(|| fib(n - 1), || fib(n - 2));
    a + b
}

// The two trees of task_workloads.h.
fn queens(free: u32, left_diagonals: u32, right_diagonals: u32, untried: u32) -> u64 {
    if untried == 0 {
        return u64::from(free == 0);
    }
    let square = untried & untried.wrapping_neg();
    let (left, up, down) = (free ^ square, (left_diagonals | square) << 1, (right_diagonals | square) >> 1);
    let (a, b) = rayon::join(
        || queens(left, up, down, left & !(up | down)),
        || queens(free, left_diagonals, right_diagonals, untried ^ square),
    );
    a + b
}

fn unbalanced(leaves: u64, seed: u64) -> u64 {
    let mixed = (seed ^ seed >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    if leaves == 1 {
        return mixed >> 60;
    }
    let draw = mixed >> 54;
    let split_size = 1 + ((leaves - 1) * draw * draw * draw >> 30);
    let left = if mixed >> 40 & 1 == 1 { split_size } else { leaves - split_size };
    let (a, b) = rayon::join(
        || unbalanced(left, mixed.wrapping_add(1)),
        || unbalanced(leaves - left, mixed.wrapping_add(2)),
    );
    a + b
}
