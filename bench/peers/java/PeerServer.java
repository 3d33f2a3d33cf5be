import java.io.BufferedInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.concurrent.ForkJoinPool;

/** Runs Java peers for the harness. harness/remote.c describes the messages. */
public final class PeerServer {
    /** As bench_job. {@code ints} is {@code in}, where that is of 32-bit integers. */
    record Job(ForkJoinPool pool, long n, int[] ints, long[] args) {}

    private static String readLine(InputStream from) throws IOException {
        StringBuilder line = new StringBuilder();
        for (int c = from.read(); c >= 0 && c != '\n'; c = from.read())
            line.append((char) c);
        return line.toString();
    }

    /** The peer "Class.method" is static, takes a Job, and returns {@code out} as a long[]. */
    public static void main(String[] unused) throws Exception {
        InputStream requests = new BufferedInputStream(System.in);
        ForkJoinPool pool = null;
        int[] ints = {};
        for (String line = readLine(requests); !line.isEmpty(); line = readLine(requests)) {
            String[] fields = line.split(" ");
            int copies = Integer.parseInt(fields[2]);
            if (fields[3].equals("1")) {
                byte[] in = new byte[Integer.parseInt(fields[7]) * copies];
                requests.readNBytes(in, 0, in.length);
                requests.skipNBytes(Long.parseLong(fields[9]) * copies);
                ints = new int[in.length / Integer.BYTES];
                ByteBuffer.wrap(in).order(ByteOrder.nativeOrder()).asIntBuffer().get(ints);
            }
            // A positive variant overrides the thread count.
            int variant = Integer.parseInt(fields[12]);
            int threads = variant > 0 ? variant : Integer.parseInt(fields[4]);
            if (pool == null || pool.getParallelism() != threads)
                pool = new ForkJoinPool(threads);
            long[] args = Arrays.stream(fields, 13, 17).mapToLong(Long::parseLong).toArray();
            Job job = new Job(pool, Long.parseLong(fields[5]), ints, args);

            String[] name = fields[0].split("\\.");
            var peer = Class.forName(name[0]).getDeclaredMethod(name[1], Job.class);
            long[] result = {};
            long start = System.nanoTime();
            for (long calls = Long.parseLong(fields[1]); calls > 0; calls--)
                result = (long[]) peer.invoke(null, job);
            System.out.println(System.nanoTime() - start);

            ByteBuffer out = ByteBuffer.allocate(Integer.parseInt(fields[11]) * copies);
            out.order(ByteOrder.nativeOrder()).asLongBuffer().put(result);
            System.out.write(out.array());
            System.out.flush();
        }
    }
}
