import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.util.TreeMap;

/** Compiled code, collections and a null check by signal, on two threads. See zoo.h. */
public class Threads {
    static int work() {
        TreeMap<String, int[]> map = new TreeMap<>();
        int sum = 0;
        for (int number = 0; number < 2000; number++)
            map.put("key" + number, number % 500 == 0 ? null : new int[number % 50]);
        for (int[] value : map.values()) {
            try {
                sum += value.length;
            } catch (NullPointerException expected) {
                sum += 1000;
            }
        }
        return sum;
    }

    static void checkForEver() {
        while (work() == 53000)
            java.util.concurrent.locks.LockSupport.parkNanos(1000000);
        System.err.println("a result has changed");
        Runtime.getRuntime().halt(3);
    }

    static long measure() {
        long least = Long.MAX_VALUE;
        for (int attempt = 0; attempt < 20; attempt++) {
            long start = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
            work();
            least = Math.min(
                least, ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() - start);
        }
        return least;
    }

    public static void main(String[] arguments) throws Exception {
        for (int count = 0; count < 2; count++) {
            Thread thread = new Thread(Threads::checkForEver);
            thread.setDaemon(true);
            thread.start();
        }
        System.out.println("ready");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        while (input.readLine() != null)
            System.out.println(measure());
    }
}
