import java.util.concurrent.RecursiveAction;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.concurrent.locks.LockSupport;

/** Task peers on ForkJoinPool. */
final class Tasks {
    private static final class Fib extends RecursiveAction {
        private final long n;
        private long result;

        Fib(long n) {
            this.n = n;
        }

        static long computeFib(long n) {
            if (n < 2)
                return n;
            Fib second = new Fib(n - 1);
            second.fork();
            long first = computeFib(n - 2);
            second.join();
            return first + second.result;
        }

        @Override
        protected void compute() {
            result = computeFib(n);
        }
    }

    static long[] fib(PeerServer.Job job) {
        Fib root = new Fib(job.n());
        job.pool().invoke(root);
        return new long[] {root.result};
    }

    static long[] submit(PeerServer.Job job) throws InterruptedException {
        final int spacing = 16; // a cache line or two for each submitter's count
        Thread[] submitters = new Thread[(int) job.args()[0]];
        AtomicLongArray counts = new AtomicLongArray(spacing * (submitters.length + 1));
        long tasksPerSubmitter = job.n() / submitters.length, completedCount = 0;
        for (int i = 0; i < submitters.length; i++) {
            int counterIndex = spacing * (i + 1);
            Runnable task = () -> counts.incrementAndGet(counterIndex);
            submitters[i] = new Thread(() -> {
                for (long left = tasksPerSubmitter; left > 0; left--)
                    job.pool().execute(task);
            });
            submitters[i].start();
        }
        for (int i = 0; i < submitters.length; i++) {
            submitters[i].join();
            while (counts.get(spacing * (i + 1)) != tasksPerSubmitter)
                LockSupport.parkNanos(100_000);
            completedCount += counts.get(spacing * (i + 1));
        }
        return new long[] {completedCount};
    }
}
